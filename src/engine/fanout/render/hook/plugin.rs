//! The generated plugin: what runs the hooks, and then its binding to one client's interface.

use std::sync::LazyLock;

use crate::clients::place::Interface;

pub(super) fn frame(interface: Interface) -> &'static str {
    static FRAMES: LazyLock<[String; 3]> = LazyLock::new(|| {
        let bindings = [
            include_str!("../../scripts/plugins/handlers.js"),
            include_str!("../../scripts/plugins/listeners.js"),
            include_str!("../../scripts/plugins/lifecycle.js"),
        ];
        // Clients load every file of the folder as a plugin, so the two modules become one.
        let core = include_str!("../../scripts/plugins/core.js").replace("\nexport { hear };\n", "");
        bindings.map(|binding| binding.replace("import { hear } from \"./core.js\";\n", &core))
    });
    &FRAMES[interface as usize]
}

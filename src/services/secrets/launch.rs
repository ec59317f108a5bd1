//! Puts a server's own secrets in the places that fan-out marked for them.

use std::process::Command;

use super::{Secrets, Variables};
use crate::base::diagnostic::Result;

/// `text` with the value for each placeholder that `values` has. A value is not searched in its turn.
pub(crate) fn fill(text: &str, values: &Variables) -> String {
    let (mut filled, mut done) = (String::new(), 0);
    for (end, _) in text.match_indices("}}") {
        let Some(open) = text[done..end].rfind("{{").map(|open| done + open) else { continue };
        if let Some(value) = values.get(&text[open + "{{".len()..end]) {
            filled.extend([&text[done..open], value]);
            done = end + "}}".len();
        }
    }
    filled + &text[done..]
}

impl Secrets<'_> {
    /// A server's process. It has the secrets in `only`, in its words and in its `own` variables, and no others.
    pub fn server(&self, only: &[String], own: &[String], program: &str, args: &[String]) -> Result<Command> {
        let values = self.for_server(only)?;
        let program = fill(program, &values);
        // On Windows, `npx` is `npx.cmd`.
        let found = self.machine.find_command(&program).filter(|_| self.machine.os == "windows");
        let mut command = self.machine.command(found.map_or(program, Into::into));
        command.args(args.iter().map(|word| fill(word, &values)));
        for name in self.names().filter(|name| own.iter().all(|kept| kept != name)) {
            command.env_remove(name);
        }
        command.envs(own.iter().filter_map(|name| Some((name, fill(self.machine.var(name)?, &values)))));
        Ok(command)
    }
}

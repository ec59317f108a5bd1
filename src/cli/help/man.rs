//! Man pages: `ctrl.1`, `ctrl-apply.1`, `ctrl-hud-open.1`.

use std::io;
use std::path::Path;

use clap_mangen::Man;
use clap_mangen::roff::{Roff, roman};

use super::examples;

/// Gives the names of the files.
#[expect(clippy::disallowed_methods, reason = "man pages, in the folder that was asked for")]
pub(super) fn write(program: clap::Command, folder: &Path) -> io::Result<Vec<String>> {
    let program = super::built(program);
    let examples = examples::of_program(&program);
    let source = format!("{} {}", program.get_name(), env!("CARGO_PKG_VERSION"));
    fs_err::create_dir_all(folder)?;
    let mut files = Vec::new();
    for (path, command) in super::walk(&program, Vec::new()) {
        // An empty date would let the source take its place in the title line.
        let page = Man::new(command.clone()).date("\"\"").source(&source);
        let mut text = Vec::new();
        page.render(&mut text)?;
        let mut section = Roff::new();
        section.control("SH", ["EXAMPLES"]).control("nf", []);
        for line in examples::shown(&examples, &path) {
            section.text([roman(line)]);
        }
        section.control("fi", []).to_writer(&mut text)?;
        // In an ASCII locale, groff drops an ellipsis.
        let text = String::from_utf8_lossy(&text).replace('…', "...");
        fs_err::write(folder.join(page.get_filename()), text)?;
        files.push(page.get_filename());
    }
    Ok(files)
}

//! The command that is run every day, on a home that was adopted.

use std::io::Result;
use std::path::Path;

use super::measure::{Job, medians};
use super::{CTRL, Target, inputs, row};

pub fn status(top: &Path) -> Result<()> {
    let home = &top.join("home");
    inputs::home(home)?;
    let publish = format!(
        "git config --global user.name bench; git config --global user.email bench@example.com; '{CTRL}' adopt -q; \
         git init -q --bare remote.git; git -C home/dotfiles remote add origin \"$PWD/remote.git\"; '{CTRL}' sync push -q"
    );
    Job::new(top, home, &["sh", "-ec", &publish]).run()?;
    let [status, drift] =
        medians(31, [&Job::new(top, home, &[CTRL, "status"]), &Job::new(top, home, &[CTRL, "drift"])])?;
    row("an adopted home, `status`", "ms", status.wall_ms, "`drift`", drift.wall_ms, &Target::Within(2.0));
    Ok(())
}

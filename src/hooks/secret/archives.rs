//! What `tar` and `zip` pack, and where the archive goes.

use camino::{Utf8Path, Utf8PathBuf};

use super::files::{holds_secrets, is_candidate};
use crate::hooks::shell::{Args, Command, fits, resolve};
use crate::hooks::state::walk;
use crate::hooks::writes::{TAR_VALUED, tar_words};

#[derive(Clone)]
pub(super) struct Archive {
    /// The archive's file, or `None` if it is the command's output.
    pub file: Option<Utf8PathBuf>,
    pub members: Vec<Utf8PathBuf>,
    excluded: Vec<String>,
}

impl Archive {
    pub fn made_by(command: &Command) -> Option<Self> {
        let place = |name: &str| (name != "-" && name != "/dev/stdout").then(|| command.path(name));
        match command.program.as_str() {
            "tar" | "gtar" | "bsdtar" => {
                let words = tar_words(command);
                let args = Args::parse(&words, TAR_VALUED);
                let dir = command.path(args.value("-C --directory").unwrap_or("."));
                args.has("-c --create -r --append -u --update").then(|| Self {
                    file: args.value("-f --file").and_then(place),
                    members: args.texts().map(|name| resolve(&dir, name)).collect(),
                    excluded: args.values("--exclude").map(str::to_owned).collect(),
                })
            }
            "zip" => {
                let mut parts = command.args.splitn(2, |word| word.text == "-x" || word.text == "--exclude");
                let args = Args::parse(parts.next()?, "-P -b -n");
                Some(Self {
                    file: place(args.texts().next()?),
                    members: args.texts().skip(1).map(|name| command.path(name)).collect(),
                    excluded: parts.flatten().map(|word| word.text.clone()).collect(),
                })
            }
            _ => None,
        }
    }

    pub fn leaves_out(&self, file: &Utf8Path) -> bool {
        self.excluded.iter().any(|pattern| {
            let pattern = pattern.trim_start_matches("./").trim_end_matches('/');
            file.iter().any(|name| fits(pattern, name)) || fits(&format!("*/{pattern}"), file.as_str())
        })
    }

    /// A file of secrets below one of the packed folders.
    pub fn secret_in_folders(&self) -> Option<Utf8PathBuf> {
        self.members.iter().flat_map(|top| secrets_below(top)).find(|file| !self.leaves_out(file))
    }
}

pub(super) fn secrets_below(top: &Utf8Path) -> impl Iterator<Item = Utf8PathBuf> + use<> {
    let is_secret = |file: &Utf8Path| is_candidate(file) && holds_secrets(file);
    walk(top).filter(move |(file, is_folder)| !is_folder && is_secret(file)).map(|(file, _)| file)
}

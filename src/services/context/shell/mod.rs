//! Code for the user's shell to evaluate.

use camino::Utf8Path;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub(crate) enum Shell {
    Bash,
    Zsh,
    Fish,
    Powershell,
}

impl Shell {
    /// The shell that a program is, going by its name.
    pub fn of_program(program: &Utf8Path) -> Option<Self> {
        let name = program.file_stem()?;
        if name.eq_ignore_ascii_case("pwsh") {
            return Some(Self::Powershell);
        }
        clap::ValueEnum::from_str(name, true).ok()
    }

    /// The arguments that keep it from reading the user's start-up files.
    pub fn without_startup_files(self) -> &'static [&'static str] {
        match self {
            Self::Bash => &["--noprofile", "--norc"],
            Self::Zsh => &["--no-rcs"],
            Self::Fish => &["--no-config"],
            Self::Powershell => &["-NoProfile"],
        }
    }

    /// Code that calls `ctrl` whenever the working folder changes.
    pub fn directory_hook(self, ctrl: &Utf8Path) -> String {
        let (assignment, hook) = match self {
            Self::Bash => ("_ctrl_program=", include_str!("hook.bash")),
            Self::Zsh => ("typeset -g _ctrl_program=", include_str!("hook.zsh")),
            Self::Fish => ("set --global _ctrl_program ", include_str!("hook.fish")),
            Self::Powershell => ("$global:CtrlProgram = ", include_str!("hook.ps1")),
        };
        format!("{assignment}{}\n{hook}", self.quote(ctrl.as_str()))
    }

    /// A line that exports a variable, or unsets it. `name` is an identifier.
    pub fn export(self, name: &str, value: Option<&str>) -> String {
        match (self, value.map(|value| self.quote(value))) {
            (Self::Bash | Self::Zsh, Some(value)) => format!("export {name}={value}\n"),
            (Self::Bash | Self::Zsh, None) => format!("unset {name}\n"),
            (Self::Fish, Some(value)) => format!("set --global --export {name} {value}\n"),
            (Self::Fish, None) => format!("set --global --erase {name}; or true\n"),
            (Self::Powershell, value) => format!("$env:{name} = {}\n", value.as_deref().unwrap_or("$null")),
        }
    }

    fn quote(self, text: &str) -> String {
        let mut quoted = String::from('\'');
        for c in text.chars() {
            match (self, c) {
                (Self::Bash | Self::Zsh, '\'') => quoted.push_str(r"'\'"),
                (Self::Fish, '\'' | '\\') => quoted.push('\\'),
                // PowerShell takes typographic quotes for plain ones.
                (Self::Powershell, '\'' | '\u{2018}'..='\u{201b}') => quoted.push(c),
                _ => {}
            }
            quoted.push(c);
        }
        quoted + "'"
    }
}

//! The shell integration, installed by its module and run by real shells.

use std::process::Command;

use crate::support;
use crate::support::Sandbox;
use crate::support::streams::{Finish, Run, Scratch};

/// It breaks out of any quoting that is almost right.
const AWKWARD: &str = "it's ‘a’ \"$(touch ran)\" `touch ran` (touch ran) \\' \\\\ ! * ~\nsecond line\\";

/// The same lines work in every shell.
const WALK: &str = "\
sh ~/report start
cd ~/shop/app
sh ~/report shop
cd '../../my php'
sh ~/report php
printenv AWKWARD > ~/awkward
exit
";

struct Shell {
    program: &'static str,
    /// With these it reads its start-up files, and then commands from stdin.
    flags: &'static [&'static str],
    startup_file: &'static str,
    /// Strict mode, a directory hook of the user's own, and a careless export.
    startup: &'static str,
}

const BASH: Shell = Shell {
    program: "bash",
    flags: &["-i"],
    startup_file: ".bashrc",
    startup: "set -u\nPROMPT_COMMAND='touch own-hook'\nexport RC_TOKEN=canary\n",
};
const ZSH: Shell = Shell {
    program: "zsh",
    flags: &["-i", "+Z"],
    startup_file: ".zshrc",
    startup: "setopt nounset\nown() { touch own-hook }\nchpwd_functions=(own)\nexport RC_TOKEN=canary\n",
};
const FISH: Shell = Shell {
    program: "fish",
    flags: &[],
    startup_file: ".config/fish/config.fish",
    startup: "function own --on-variable PWD; touch own-hook; end\nset -x RC_TOKEN canary\n",
};
const POWERSHELL: Shell = Shell {
    program: "pwsh",
    flags: &["-NoLogo", "-Command", "-"],
    startup_file: ".config/powershell/profile.ps1",
    startup: "Set-StrictMode -Version Latest\n\
        $ExecutionContext.SessionState.InvokeCommand.LocationChangedAction = { touch own-hook }\n\
        $env:RC_TOKEN = 'canary'\n",
};

/// The installed tools and the system's, and no `ctrl`.
fn path() -> String {
    format!(
        "{}:/usr/bin:/bin",
        std::env::var("CTRL_TEST_TOOLS").unwrap_or_else(|_| "/usr/local/bin".to_owned())
    )
}

impl Shell {
    fn install(&self) -> Sandbox {
        let sandbox = Sandbox::new();
        let files = [
            ("dots/manifest.kdl", "use \"builtin:shell\"\n"),
            ("dots/secrets/.env.agent", &format!("AWKWARD='{}'\n", AWKWARD.replace('\'', r"'\''"))),
            ("dots/secrets/.env.secrets", "STORED_TOKEN=canary\n"),
            ("dots/customers/acme/.projects", "~/shop = web\n"),
            ("shop/next.config.ts", ""),
            ("shop/app/page.tsx", ""),
            ("my php/composer.json", ""),
            (
                "report",
                "echo \"$1 $ACTIVE_CONTEXTS ${ACTIVE_CLIENT-none} ${ACTIVE_PROJECT-none}$STORED_TOKEN\" >> ~/log",
            ),
            (self.startup_file, self.startup),
        ];
        files.iter().for_each(|(path, text)| sandbox.write(path, text));
        let applied = sandbox.ctrl(&["apply", "--manifest", "dots/manifest.kdl"]).env("PATH", path()).run();
        assert_eq!(applied.code, 0, "{}", applied.stderr);
        sandbox
    }

    fn feed(&self, sandbox: &Sandbox, mut command: Command, script: &str) -> Run {
        sandbox.write("script", script);
        sandbox.write("log", "");
        let quiet =
            [("POWERSHELL_TELEMETRY_OPTOUT", "1"), ("POWERSHELL_UPDATECHECK", "Off"), ("TERM", "dumb")];
        command.env("PATH", path()).env("LC_ALL", "C.UTF-8").env("SHELL", self.program).envs(quiet);
        command.stdin(std::fs::File::open(sandbox.path("script")).expect("it was just written")).run()
    }

    fn run(&self, sandbox: &Sandbox, script: &str) -> Run {
        // With no terminal, an interactive shell cannot take over the one that runs the tests.
        let mut command = sandbox.command("setsid");
        command.args(["--wait", self.program]).args(self.flags);
        self.feed(sandbox, command, script)
    }

    fn check(&self) {
        let sandbox = self.install();
        let run = self.run(&sandbox, WALK);
        let expected = "start general none none\nshop general,nextjs acme web\nphp general,php none none\n";
        assert_eq!(sandbox.read("log"), expected, "{}", run.stderr);
        assert_eq!(sandbox.read("awkward"), format!("{AWKWARD}\n"));
        assert!(sandbox.path("my php/own-hook").exists() && !sandbox.path("ran").exists());

        let count_secrets = "printenv | grep -c canary > ~/log\nexit\n";
        for (flags, count) in [(&[][..], "0\n"), (&["--rc"], "1\n")] {
            let mut shell = sandbox.command("setsid");
            shell.args(["--wait", support::CTRL, "shell"]).args(flags).arg("--").args(self.flags);
            shell.env("STORED_TOKEN", "canary");
            let run = self.feed(&sandbox, shell, count_secrets);
            assert_eq!(sandbox.read("log"), count, "{flags:?}: {}", run.stderr);
        }

        // ctrl disappears under a running shell, and is still gone when the next one starts.
        let vanish = "ln -sf /nowhere ~/.local/state/ctrl/bin/ctrl\ncd ~/shop\nsh ~/report gone\nexit\n";
        for expected in ["gone general none none\n", "gone  none none\n"] {
            let run = self.run(&sandbox, vanish);
            assert_eq!(sandbox.read("log"), expected);
            let complaints = run.stderr.replace(vanish.lines().next().unwrap_or_default(), "");
            assert!(!complaints.to_lowercase().contains("ctrl"), "{complaints}");
        }
    }
}

#[test]
#[ignore = "needs bash"]
fn bash() {
    BASH.check();
}

#[test]
#[ignore = "needs zsh"]
fn zsh() {
    ZSH.check();
}

#[test]
#[ignore = "needs fish"]
fn fish() {
    FISH.check();
}

#[test]
#[ignore = "needs PowerShell"]
fn powershell() {
    POWERSHELL.check();
}

#[test]
#[ignore = "needs bash"]
fn bash_keeps_cd_the_last_status_and_an_array_of_prompt_commands() {
    let sandbox = BASH.install();
    let own = "PROMPT_COMMAND=('first=$?' 'second=ran')\n";
    sandbox.write(".bashrc", sandbox.read(".bashrc").replace(BASH.startup, own));
    let script = "eval \"$(~/.local/state/ctrl/bin/ctrl shell-init bash)\"\ncd shop; (exit 7)\n\
        echo $first $second $(type -t cd) $ACTIVE_CLIENT ${PROMPT_COMMAND[*]}\nexit\n";
    assert_eq!(
        BASH.run(&sandbox, script).stdout,
        "7 ran builtin acme ${_ctrl_folder+_ctrl_hook} first=$? second=ran\n"
    );
}

#[test]
fn no_file_is_made_for_a_shell_that_is_not_installed() {
    let sandbox = Sandbox::new();
    sandbox.write("dotfiles/manifest.kdl", "use \"builtin:shell\"\n");
    sandbox.write("bin/zsh", "#!/bin/sh\n");
    assert_eq!(sandbox.ctrl(&["apply"]).env("PATH", sandbox.path("bin")).run().code, 0);
    assert_eq!(
        [".zshrc", ".bashrc", ".config"].map(|name| sandbox.path(name).exists()),
        [true, false, false]
    );
}

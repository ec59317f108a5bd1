//! Follows downloads through a command line, to where one would be run.

use super::inline::is_interpreter;
use crate::hooks::shell::{Channel, Command, Output, SHELLS, listed};

const DOWNLOADERS: &str = "curl wget fetch http https xh";
pub(super) const CURL_VALUED: &str =
    "-o --output -d --data --data-binary -F --form -T --upload-file -H -X -u -A";

#[derive(Default)]
pub(super) struct Downloads(Vec<Channel>);

impl Downloads {
    fn is_download(&self, channels: &[Channel]) -> bool {
        channels.iter().any(|channel| self.0.contains(channel))
    }

    pub fn follow(&mut self, command: &Command) {
        let Output::Channel(channel) = command.stdout else { return };
        let program = command.program.as_str();
        let passes_on = match program {
            "cat" | "tee" | "gunzip" | "gzip" | "zcat" | "base64" | "sed" | "tr" => {
                self.is_download(command.stdin.as_slice())
            }
            "echo" | "printf" => command.args.iter().any(|arg| self.is_download(&arg.channels)),
            _ => false,
        };
        let saves = program == "curl"
            && command.args(CURL_VALUED).value("-o --output").is_some_and(|file| file != "-");
        if passes_on || (listed(DOWNLOADERS, program) && !saves) {
            self.0.push(channel);
        }
    }

    pub fn is_run_by(&self, command: &Command) -> bool {
        if self.is_download(&command.program_from) {
            return true;
        }
        let program = command.program.as_str();
        let is_shell = listed(SHELLS, program) || listed("source . pwsh", program);
        if !is_shell && !is_interpreter(program) {
            return false;
        }
        let args = command.args(if is_shell { "-c -o" } else { "-c -e -m -p -r --eval" });
        match args.operands.first() {
            _ if args.has(if is_shell { "-c -n" } else { "-c -e -m -p -r --eval" }) => false,
            Some(script) if script.is_pipe() => self.is_download(&script.channels),
            Some(script) if !listed("- /dev/stdin", &script.text) && !args.has("-s") => false,
            _ => self.is_download(command.stdin.as_slice()),
        }
    }
}

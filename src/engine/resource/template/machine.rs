//! What a template can ask of the machine.

use camino::Utf8Path;
use minijinja::Value;

use super::Templates;

impl Templates<'_> {
    pub(super) fn of_machine(&self, function: &str, argument: &str) -> Option<Value> {
        let (conditions, machine) = (self.facts.conditions, self.facts.conditions.machine);
        Some(match function {
            "env" => {
                self.used().env.get_or_insert_with(|| argument.to_owned());
                machine.var(argument)?.into()
            }
            "which" if conditions.has_command(argument) => {
                machine.find_command(argument).map_or_else(|| argument.to_owned(), String::from).into()
            }
            "which" => "".into(),
            "exists" => conditions.has_path(&machine.home.join(machine.expand(argument))).into(),
            "distro" => {
                let text = ["/etc/os-release", "/usr/lib/os-release"].into_iter().find_map(system_file)?;
                let mut fields = text.lines().filter_map(|line| line.split_once('='));
                let (_, value) = fields.rfind(|(name, _)| name.eq_ignore_ascii_case(argument))?;
                shlex::split(value)?.join(" ").into()
            }
            "kernel" if ["osrelease", "ostype", "version"].contains(&argument) => {
                system_file(&format!("/proc/sys/kernel/{argument}"))?.trim().into()
            }
            _ => return None,
        })
    }
}

fn system_file(path: &str) -> Option<String> {
    fs_err::read_to_string(Utf8Path::new(path)).ok()
}

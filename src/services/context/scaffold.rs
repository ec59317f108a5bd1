//! The files that a new customer starts with.

use camino::{Utf8Path, Utf8PathBuf};

use super::customer::{parse_line, project_instructions};
use super::is_slug;
use crate::base::codes;
use crate::base::diagnostic::{Diagnostic, Failure, Result};
use crate::base::machine::Machine;
use crate::engine::source::customer_notes::{FOLDERS, INSTRUCTION_FILES, PROJECT_LIST};
use crate::engine::workspace::edits::Edits;

const LIST_HEADER: &str = "\
# The folders that belong to this customer, one a line: PATH, or PATH = project-slug.
# A project's own instructions go in projects/<project-slug>/project.instructions.md.
";

pub(crate) struct NewCustomer {
    pub slug: String,
    pub name: Option<String>,
    /// The customer's checkouts, as absolute paths.
    pub folders: Vec<Utf8PathBuf>,
}

impl NewCustomer {
    /// Creates the customer's files, and returns their paths. An existing customer is never touched.
    pub fn create(&self, machine: &Machine, dotfiles: &Utf8Path) -> Result<Vec<Utf8PathBuf>, Failure> {
        if !is_slug(&self.slug) {
            return Err(Diagnostic::error(
                codes::CONTEXT_SLUG,
                format!("{:?} cannot name a customer", self.slug),
            )
            .hint("use letters, digits, dashes and underscores, as in acme-corp")
            .into());
        }
        let homes = FOLDERS.map(|parent| dotfiles.join(parent).join(&self.slug));
        if let Some(taken) = homes.iter().find(|home| home.symlink_metadata().is_ok()) {
            return Err(Diagnostic::error(
                codes::CONTEXT_EXISTS,
                format!("{} exists", machine.abbreviate(taken)),
            )
            .hint(format!("to add a folder to this customer, list it in its {PROJECT_LIST}"))
            .into());
        }
        let files = self.files(machine, &homes[0])?;
        let mut edits = Edits::default();
        for (path, text) in &files {
            edits.put(path.clone(), text.as_str(), None);
        }
        edits.write(machine.umask)?;
        Ok(files.into_iter().map(|(path, _)| path).collect())
    }

    fn files(&self, machine: &Machine, home: &Utf8Path) -> Result<Vec<(Utf8PathBuf, String)>> {
        let name = self.name.as_ref().unwrap_or(&self.slug);
        let mut files = vec![
            (
                home.join(".gitignore"),
                "# A customer's details stay out of the dotfiles repository.\n*\n".to_owned(),
            ),
            (home.join(INSTRUCTION_FILES[0]), format!("# {name}\n\nThis work is for {name}.\n")),
        ];
        let mut list = LIST_HEADER.to_owned();
        for folder in &self.folders {
            let project = slug_of(folder);
            list += &list_line(&machine.abbreviate(folder), &project)?;
            let instructions = project_instructions(home, &project);
            if files.iter().all(|(path, _)| *path != instructions) {
                files.push((instructions, format!("# {name}: {project}\n")));
            }
        }
        files.push((home.join(PROJECT_LIST), list));
        Ok(files)
    }
}

fn slug_of(folder: &Utf8Path) -> String {
    let name = folder.file_name().unwrap_or_default().to_lowercase();
    let words: Vec<_> = name.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
    if words.is_empty() { "project".to_owned() } else { words.join("-") }
}

/// The plainest spelling that reads back as this path.
fn list_line(path: &str, project: &str) -> Result<String> {
    let spellings = ["", "\"", "'"].map(|quote| format!("{quote}{path}{quote} = {project}\n"));
    let reads_back =
        |line: &String| !path.contains('\n') && parse_line(line) == Some((path.to_owned(), Some(project)));
    spellings.into_iter().find(reads_back).ok_or_else(|| {
        Diagnostic::error(codes::CONTEXT_PROJECTS, format!("{path:?} cannot be listed in {PROJECT_LIST}"))
            .hint("list a link to the folder, with a plainer name")
    })
}

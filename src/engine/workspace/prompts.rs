//! The variables that a manifest asks each machine for.

use super::{Declaration, Options, Workspace};
use crate::base::conditions::Conditions;
use crate::base::diagnostic::Result;
use crate::engine::manifest::variables::Prompt;
use crate::engine::manifest::{Facts, Manifest, Reading};
use crate::engine::source::SourceReader;

impl Workspace {
    /// Those that have no answer yet. A manifest that does not load has none, and the plan says why.
    pub(crate) fn unanswered(&self, options: &Options) -> Result<Vec<Prompt>> {
        let (mut loaded, context) = self.prepare()?;
        let about = self.remember(&mut loaded.ledger, options, &mut Vec::new())?;
        let conditions = Conditions::assuming(&self.machine, Default::default());
        let mut reader =
            SourceReader::new(&self.scope, &conditions, &context.stamps, context.checkout.as_ref());
        reader.remotes.request = options.request();
        let facts = Facts {
            scope: &self.scope,
            conditions: &conditions,
            profile: &about.profile,
            overrides: &about.vars,
        };
        let reading = Reading { skips_unused_sources: true, ..Reading::default() };
        let manifest = Manifest::load(&reader, &facts, &Declaration::specs(), reading);
        Ok(manifest.variables.unanswered(&facts).cloned().collect())
    }
}

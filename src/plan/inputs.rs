//! Where the sources really are, so that no destination is mistaken for one.

use std::collections::HashMap;

use camino::{Utf8Path, Utf8PathBuf};

use super::graph::Unit;
use crate::resource::Extent;
use crate::source::{self, Reader};

#[derive(Default)]
pub(crate) struct Inputs {
    /// Each file or folder, and the units that read it as a file.
    read_by: HashMap<String, Vec<usize>, foldhash::fast::RandomState>,
}

impl Inputs {
    pub fn of(units: &[Unit], reader: &Reader) -> Self {
        let mut inputs = Self::default();
        for (unit, of) in units.iter().enumerate() {
            for read in
                of.lowered.reads.all.iter().filter(|read| read.is_source && !source::is_builtin(&read.path))
            {
                let real =
                    reader.real(&read.path).map_or_else(|_| read.path.to_string(), Utf8PathBuf::into_string);
                inputs
                    .read_by
                    .entry(real)
                    .or_default()
                    .extend(matches!(read.extent, Extent::File).then_some(unit));
            }
        }
        inputs
    }

    /// Whether a real path is a source, or lies in one.
    pub(super) fn contains(&self, real: &Utf8Path) -> bool {
        real.ancestors().any(|path| self.read_by.contains_key(path.as_str()))
    }

    pub(super) fn is_read_by(&self, real: &Utf8Path, unit: usize) -> bool {
        self.read_by.get(real.as_str()).is_some_and(|readers| readers.contains(&unit))
    }
}

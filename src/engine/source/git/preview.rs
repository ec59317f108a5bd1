//! A look into a repository before anything is taken from it. Only the files that are read are fetched.

use std::cell::RefCell;
use std::collections::HashMap;
use std::io::Read;
use std::rc::Rc;

use super::listing::{LINK_MODE, Listing};
use super::obtain::least_days;
use super::repository::Repository;
use super::{Address, Pin, Remotes};
use crate::base::diagnostic::Result;
use crate::base::limits;
use crate::syntax::kdl::Node;

/// It holds the cached repository's lock, so drop it before the source is declared.
pub(crate) struct Preview<'a> {
    listing: RefCell<Listing<'a>>,
    /// The files that have been read.
    texts: RefCell<HashMap<String, Option<String>>>,
    pub pin: Pin,
    /// The paths of its files, sorted.
    pub files: Vec<String>,
}

impl<'a> Preview<'a> {
    fn of(repository: Rc<Repository<'a>>, pin: Pin, address: &Address) -> Result<Self> {
        let mut listing = Listing::of(repository, &pin.commit, address)?;
        Ok(Self { files: listing.paths(false)?, listing: listing.into(), texts: RefCell::default(), pin })
    }

    pub fn text(&self, path: &str) -> Result<Option<String>> {
        if let Some(text) = self.texts.borrow().get(path) {
            return Ok(text.clone());
        }
        let text = self.listing.borrow_mut().text(path)?;
        self.texts.borrow_mut().insert(path.to_owned(), text.clone());
        Ok(text)
    }

    /// Reads those of these files that exist, all at once, which saves a request for each.
    pub fn fetch(&self, paths: &[String]) -> Result<()> {
        let (mut listing, mut texts) = (self.listing.borrow_mut(), self.texts.borrow_mut());
        let mut blobs = if paths.is_empty() { Vec::new() } else { listing.select(paths)? };
        blobs.retain(|blob| blob.entry.mode != LINK_MODE);
        listing.read(&blobs, |blob, content| {
            let text = std::io::read_to_string(content.take(limits::TEXT_BYTES)).ok();
            texts.extend(text.map(|text| (blob.path.clone(), Some(text))));
            Ok(())
        })
    }

    /// Whether there is a file or folder at `path`.
    pub fn has(&self, path: &str) -> bool {
        let is_there = |file: &String| {
            file.strip_prefix(path)
                .is_some_and(|rest| path.is_empty() || rest.is_empty() || rest.starts_with('/'))
        };
        self.files.iter().any(is_there)
    }

    /// Also lists the files of its submodules.
    pub fn enter_submodules(&mut self) -> Result<()> {
        self.files = self.listing.get_mut().paths(true)?;
        Ok(())
    }
}

impl<'a> Remotes<'a> {
    /// The source of a node, at its locked commit. A new one is seen at `commit`, or else where its address leads.
    pub fn preview(&self, node: &Node, commit: Option<&str>) -> Result<Preview<'a>> {
        let address = Address::of(node);
        address.check()?;
        let repository = self.open(node.arg(0), &address, &node.origin)?;
        let pin = match (self.locked_pin(node)?, commit) {
            (Some(pin), _) => pin,
            (None, Some(commit)) => Pin { commit: repository.require(commit)?, tag: None },
            (None, None) => repository.resolve(&address, least_days(node), None)?,
        };
        Preview::of(repository, pin, &address)
    }

    /// The source of a node at this commit, wherever it is locked.
    pub fn preview_at(&self, node: &Node, commit: &str) -> Result<Preview<'a>> {
        let address = Address::of(node);
        let repository = self.open(node.arg(0), &address, &node.origin)?;
        let pin = Pin { commit: repository.require(commit)?, tag: None };
        Preview::of(repository, pin, &address)
    }

    /// The names of a remote's branches and tags, and that of its default branch.
    pub fn refs(&self, name: &str, url: &str) -> Result<(Vec<String>, Option<String>)> {
        Repository::open(self.machine, self.cache(), name, url, self.request.offline)?.refs()
    }
}

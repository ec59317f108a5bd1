//! Many repositories at once: how each stands, and a branch with an update for each.

mod branch;
mod converge;
mod members;
mod publish;
mod scratch;
mod status;
mod trusting;
mod update;

use std::sync::atomic::{AtomicUsize, Ordering};

use camino::Utf8Path;

pub(crate) use status::{Pack, Standing, standing};
pub(crate) use update::{Done, Update, Updated};

use crate::base::codes;
use crate::base::diagnostic::{Diagnostic, Result};
use crate::base::machine::Machine;
use crate::base::scope::PROJECT_MANIFEST;
use crate::engine::source::git::Lock;
use crate::engine::workspace::Workspace;

/// Much of the work is waiting for git.
const WORKERS_FOR_EACH_CORE: usize = 2;
const STACK_BYTES: usize = 8 << 20;

/// The project in exactly this folder. Its manifest need not exist.
fn project(machine: &Machine, folder: &Utf8Path) -> Result<Workspace> {
    if !folder.is_dir() {
        return Err(Diagnostic::error(codes::IO, "there is no such folder"));
    }
    Workspace::at(machine.clone(), &folder.join(PROJECT_MANIFEST))
}

/// Whether a project inside another is part of that one's rollout.
fn shares_a_pack(outer: &Lock, inner: &Lock) -> bool {
    let is_outers = |git: &String| outer.sources.values().any(|locked| locked.git == *git);
    outer.sources.is_empty() || inner.sources.values().any(|locked| is_outers(&locked.git))
}

fn no_manifest() -> Diagnostic {
    Diagnostic::error(codes::MANIFEST_NOT_FOUND, format!("there is no {PROJECT_MANIFEST}"))
        .hint("start one with `ctrl init`")
}

/// Does `work` for several inputs at a time, and gives the results in their order.
///
/// Each has a thread to itself. In a shared pool, one that holds the lock of a source could pick up another that waits for it.
pub(crate) fn each<I: Sync, O: Send>(inputs: &[I], work: impl Fn(&I) -> O + Sync) -> Result<Vec<O>> {
    let next = AtomicUsize::new(0);
    let worker = || {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread().build();
        let places = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        let done: Vec<_> = places.map_while(|at| Some((at, work(inputs.get(at)?)))).collect();
        drop(pool);
        done
    };
    let count = std::thread::available_parallelism().map_or(1, usize::from) * WORKERS_FOR_EACH_CORE;
    std::thread::scope(|scope| {
        let start = |_| std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, worker);
        let threads: Vec<_> = (0..count.min(inputs.len())).map(start).collect::<Result<_, _>>()?;
        let joined = threads
            .into_iter()
            .map(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        let mut all: Vec<_> = joined.flatten().collect();
        all.sort_by_key(|(at, _)| *at);
        Ok(all.into_iter().map(|(_, result)| result).collect())
    })
}

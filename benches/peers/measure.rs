//! Runs commands in turn, and takes the median of each one's time and memory.

use std::io::{Error, Result};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

use wait4::Wait4;

#[derive(Clone, Copy)]
pub struct Cost {
    pub wall_ms: f64,
    pub cpu_ms: f64,
    pub peak_mib: f64,
}

/// A command in a folder, with a scratch home and a cleared environment.
#[derive(Clone)]
pub struct Job {
    pub folder: PathBuf,
    pub home: PathBuf,
    pub argv: Vec<String>,
    /// A shell line that runs before each turn, and is not timed.
    pub prepare: Option<String>,
    pub stdin: Option<PathBuf>,
    /// The status that it must end with.
    pub exit: i32,
}

impl Job {
    pub fn new(folder: &Path, home: &Path, argv: &[&str]) -> Self {
        let argv = argv.iter().map(ToString::to_string).collect();
        Self { folder: folder.into(), home: home.into(), argv, prepare: None, stdin: None, exit: 0 }
    }

    pub fn after(self, prepare: &str) -> Self {
        Self { prepare: Some(prepare.to_owned()), ..self }
    }

    /// Fails unless the command ends as it should, so that nothing is timed that did not do the work.
    pub fn run(&self) -> Result<Cost> {
        if let Some(prepare) = &self.prepare {
            Self::new(&self.folder, &self.home, &["sh", "-ec", prepare]).run()?;
        }
        let program = which::which(&self.argv[0])
            .map_err(|_| Error::other(format!("{} is not on PATH", self.argv[0])))?;
        let mut command = Command::new(program);
        command.args(&self.argv[1..]).current_dir(&self.folder).env_clear();
        // As when it is installed. A ctrl that is not on PATH keeps a copy of itself.
        let (built, rest) =
            (Path::new(super::CTRL).with_file_name(""), std::env::var("PATH").unwrap_or_default());
        command.env("HOME", &self.home).env("PATH", format!("{}:{rest}", built.display()));
        command.stdin(
            self.stdin.as_ref().map(std::fs::File::open).transpose()?.map_or(Stdio::null(), Stdio::from),
        );
        command.stdout(Stdio::null()).stderr(Stdio::null());
        let started = Instant::now();
        let used = command.spawn()?.wait4()?;
        let wall_ms = started.elapsed().as_secs_f64() * 1e3;
        if used.status.code() != Some(self.exit) {
            return Err(Error::other(format!(
                "{:?} in {} gave {}",
                self.argv,
                self.folder.display(),
                used.status
            )));
        }
        let cpu_ms = (used.rusage.utime + used.rusage.stime).as_secs_f64() * 1e3;
        Ok(Cost { wall_ms, cpu_ms, peak_mib: used.rusage.maxrss as f64 / f64::from(1 << 20) })
    }
}

/// The jobs take turns, so that a slow spell of the machine falls on all of them. The first round warms up.
pub fn medians<const N: usize>(rounds: usize, jobs: [&Job; N]) -> Result<[Cost; N]> {
    let mut costs = [const { Vec::new() }; N];
    for _ in 0..=rounds {
        for (job, costs) in jobs.iter().zip(&mut costs) {
            costs.push(job.run()?);
        }
    }
    Ok(costs.map(|costs| {
        let median = |of: fn(&Cost) -> f64| {
            let mut values: Vec<_> = costs[1..].iter().map(of).collect();
            values.sort_by(f64::total_cmp);
            values[values.len() / 2]
        };
        Cost {
            wall_ms: median(|cost| cost.wall_ms),
            cpu_ms: median(|cost| cost.cpu_ms),
            peak_mib: median(|cost| cost.peak_mib),
        }
    }))
}

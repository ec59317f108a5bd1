//! What `infra-guard`'s rows ask about a command's target.

use super::case::{Case, Condition};
use super::shell::{Args, fits_any};
use super::state::read_text;

pub(super) const CONDITIONS: &[(&str, Condition)] = &[
    ("shared", |case, args| (!is_local(case, args)).then(String::new)),
    ("unfiltered", |case, _| {
        let listing = case.earlier.iter().rfind(|command| command.starts_with("docker|podman ... ps|ls"))?;
        let is_piped = case.command.stdin.is_some() && listing.stdin != case.earlier.last()?.stdin;
        (!listing.args("").has("-f --filter") && !is_piped).then(String::new)
    }),
];

/// Clusters and cloud emulators on a developer's machine.
const LOCAL: &str = "kind-* k3d-* minikube docker-desktop rancher-desktop orbstack colima microk8s *://localhost* *://127.0.0.1* localstack";
const TARGET_OPTIONS: &str = "--context --kube-context --endpoint-url --profile --server";

fn is_local(case: &Case, _: &Args) -> bool {
    let command = case.command;
    let args = command.args(TARGET_OPTIONS);
    let is_configured_elsewhere =
        args.has("--kubeconfig") || command.env.iter().any(|(name, _)| name == "KUBECONFIG");
    let context = || {
        if command.program == "aws" || command.remote.is_some() || is_configured_elsewhere {
            return None;
        }
        if let Some(switch) = case.earlier.iter().rfind(|earlier| {
            earlier.starts_with("kubectx") || earlier.starts_with("kubectl config use-context")
        }) {
            return switch.args.last().map(|name| name.text.clone());
        }
        let config =
            read_text(&case.machine.expand(case.machine.var("KUBECONFIG").unwrap_or("~/.kube/config")))?;
        let name = config.lines().find_map(|line| line.strip_prefix("current-context:"))?;
        Some(name.trim().trim_matches(['"', '\'']).to_owned())
    };
    args.value(TARGET_OPTIONS)
        .map(str::to_owned)
        .or_else(context)
        .is_some_and(|target| fits_any(LOCAL, &target))
}

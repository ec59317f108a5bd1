//! A company's network and CI: an Enterprise host behind a proxy, with a private authority, and the shipped workflows.
#![cfg(target_os = "linux")]

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::time::Duration;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use serde_json::Value;

use crate::base::http_server::{self, Server};
use crate::rollout::COMPANY;
use crate::support::fake_github::GitHub;
use crate::support::fake_github::fleet::{Fleet, TOKEN};
use crate::support::{Sandbox, manual, real};

const CERTIFICATES: &str = "set -e; key='-newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2'
openssl req -x509 $key -subj /CN=acme -keyout ca.key -out ca.pem
openssl req -x509 $key -subj /CN=git.example.com -CA ca.pem -CAkey ca.key -keyout host.key -out host.pem \
  -addext subjectAltName=DNS:git.example.com -addext basicConstraints=CA:FALSE";

/// A proxy that is the only way to `git.example.com`. It ends TLS, and passes the rest to `behind`.
fn proxy(sandbox: &Sandbox, behind: SocketAddr) -> SocketAddr {
    sandbox.ok(CERTIFICATES);
    let provider = rustls::crypto::aws_lc_rs::default_provider();
    let chain = vec![CertificateDer::from_pem_file(sandbox.home.join("host.pem")).unwrap()];
    let key = PrivateKeyDer::from_pem_file(sandbox.home.join("host.key")).unwrap();
    let config = rustls::ServerConfig::builder_with_provider(provider.into());
    let config = config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    let config = Arc::new(config.with_single_cert(chain, key).unwrap());
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    std::thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let config = config.clone();
            std::thread::spawn(move || tunnel(client, config, behind));
        }
    });
    address
}

fn tunnel(
    mut client: TcpStream,
    config: Arc<rustls::ServerConfig>,
    behind: SocketAddr,
) -> std::io::Result<()> {
    let (mut head, mut buffer) = (Vec::new(), [0; 16384]);
    while !head.ends_with(b"\r\n\r\n") {
        client.read_exact(&mut buffer[..1])?;
        head.push(buffer[0]);
    }
    assert!(head.starts_with(b"CONNECT git.example.com:443 "));
    client.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
    let mut server = TcpStream::connect(behind)?;
    [&client, &server]
        .iter()
        .try_for_each(|stream| stream.set_read_timeout(Some(Duration::from_millis(5))))?;
    let mut client = rustls::StreamOwned::new(rustls::ServerConnection::new(config).unwrap(), client);
    let mut pass = |from: &mut dyn Read, to: &mut dyn Write| match from.read(&mut buffer) {
        Ok(0) => Err(std::io::ErrorKind::UnexpectedEof.into()),
        Ok(length) => to.write_all(&buffer[..length]).and_then(|()| to.flush()),
        Err(error) if error.kind() == std::io::ErrorKind::WouldBlock => Ok(()),
        Err(error) => Err(error),
    };
    loop {
        pass(&mut client, &mut server)?;
        pass(&mut server, &mut client)?;
    }
}

/// A step of a workflow as a command, with its `env` filled in from `given` and every other expression empty.
fn step(workflow: &str, name: &str, given: &[(&str, &str)]) -> String {
    let workflow: Value = serde_saphyr::from_str(workflow).unwrap();
    let mut steps =
        workflow["jobs"].as_object().unwrap().values().flat_map(|job| job["steps"].as_array().unwrap());
    let step = steps.find(|step| step["name"].as_str().is_some_and(|own| own.starts_with(name))).unwrap();
    let variable = |(name, value): (&String, &Value)| {
        let mut value = value.as_str().unwrap().to_owned();
        if let Some((expression, _)) = value.split_once("${{ ").and_then(|(_, rest)| rest.split_once(" }}")) {
            let known = expression.split(" || ").find_map(|term| given.iter().find(|(own, _)| *own == term));
            value = value.replace(&format!("${{{{ {expression} }}}}"), known.map_or("", |(_, value)| value));
        }
        format!("{name}={} ", shlex::try_quote(&value).unwrap())
    };
    let variables: String = step["env"].as_object().unwrap().iter().map(variable).collect();
    format!("{variables}bash -ec {}", shlex::try_quote(step["run"].as_str().unwrap()).unwrap())
}

#[test]
#[ignore = "needs openssl and unshare"]
fn an_enterprise_host_is_reached_through_a_proxy_with_a_private_authority() {
    real::offline(|| {
        let (sandbox, github) = (Sandbox::new(), GitHub::start());
        sandbox.ok(COMPANY);
        sandbox.ok("cd api; ctrl init --ci; rm -r ~/.gitconfig ~/.cache/ctrl");
        github.state().fleet = Some(Fleet::at(sandbox.home.join("hub")));
        let through = format!("export HTTPS_PROXY=http://{}", proxy(&sandbox, github.address()));
        let network = format!("{through} SSL_CERT_FILE=$HOME/ca.pem");
        let server = ("github.server_url", "https://git.example.com");

        // The generated workflow reads a private pack, given the token.
        let check = |token| {
            step(
                &sandbox.read("api/.github/workflows/ctrl.yml"),
                "Check",
                &[server, ("secrets.CTRL_PACK_TOKEN", token)],
            )
        };
        let ran = sandbox.sh(&format!("{network} GIT_TERMINAL_PROMPT=0; cd api; {}", check("")));
        assert!(ran.code == 2 && ran.text.contains("cannot reach `acme`"), "{}", ran.text);
        let ran = sandbox.sh(&format!("{through}; cd api; {}", check(TOKEN)));
        assert!(ran.code == 2 && ran.text.contains("certificate"), "{}", ran.text);
        sandbox.ok(&format!("{network}; cd api; {}", check(TOKEN)));

        // The required one fetches the policy.
        let required = manual::read("examples/company/required.yml").replace("agent-pack", "pack");
        let required = step(&required, "Check", &[server, ("secrets.CTRL_PACK_TOKEN", TOKEN)]);
        sandbox.ok(&format!("{network}; cd api; {required}"));
        let ran = sandbox.sh(&format!("{network}; cd api; echo Stray. > GEMINI.md; {required}"));
        assert!(ran.code == 1 && ran.text.contains("::error file=GEMINI.md"), "{}", ran.text);
        let ran = sandbox.sh(&format!("{through}; cd api; {required}"));
        assert!(ran.code == 2 && ran.text.contains("cannot read the policy"), "{}", ran.text);

        // Each shard clones, checks and updates its own share.
        sandbox.write("bin/gh", "#!/bin/sh\nprintf '10 api\\n11 web\\n'\n");
        sandbox.write("policy.kdl", r#"policy { unmanaged "error" }"#);
        for (shard, reference, said) in
            [("0", "", "./api "), ("0", "v2", "acme/api/pull/1"), ("1", "v2", "acme/web/pull/1")]
        {
            let numbers = [("strategy.job-index", shard), ("strategy.job-total", "2")];
            let given =
                [&numbers[..], &[server, ("secrets.CTRL_REPOS_TOKEN", TOKEN), ("inputs.ref", reference)]]
                    .concat();
            let runner = "GIT_SSL_CAINFO=$HOME/ca.pem PATH=$HOME/bin:$PATH RUNNER_TEMP=$(mktemp -dp ~) GITHUB_SERVER_URL=https://git.example.com GITHUB_REPOSITORY_OWNER=acme";
            let printed = sandbox.ok(&format!(
                "{network} {runner}; {}",
                step(&manual::read("examples/company/repos.yml"), "Clone", &given)
            ));
            assert!(printed.contains(said) && printed.contains("1 repository:"), "{printed}");
        }
    });
}

#[test]
#[ignore = "needs curl and unshare"]
fn the_generated_workflow_installs_only_the_binary_with_its_checksum() {
    real::offline(|| {
        let sandbox = Sandbox::new();
        sandbox.ok("git init -q app; cd app; ctrl init --ci");
        let version = env!("CARGO_PKG_VERSION");
        let name = format!("ctrlshft-v{version}-{}-unknown-linux-musl", std::env::consts::ARCH);
        sandbox.write(&format!("{name}/ctrl"), "#!/bin/sh\necho released\n");
        sandbox.write("bin/cargo", "#!/bin/sh\necho cargo \"$@\"\n");
        let sum = sandbox.ok(&format!("tar czf archive {name}; sha256sum archive"));
        let (archive, path) =
            (std::fs::read(sandbox.home.join("archive")).unwrap(), format!("/v{version}/{name}.tar.gz"));
        let serve = move |request: http_server::Request| {
            http_server::response(if request.uri().path() == path { 200 } else { 404 }, [], archive.clone())
        };
        let server = Server::start(0, usize::MAX, serve).unwrap();
        let releases = ("vars.CTRL_RELEASES", &*format!("http://{}", server.address()));
        let install = |given: &[(&str, &str)]| {
            let step = step(&sandbox.read("app/.github/workflows/ctrl.yml"), "Install", given);
            sandbox.sh(&format!(
                "export PATH=$HOME/bin:$PATH RUNNER_TEMP=$(mktemp -dp ~) GITHUB_PATH=$HOME/path; {step}"
            ))
        };

        let built = install(&[("vars.CTRL_GIT", "somewhere")]);
        assert_eq!((built.code, &*built.text), (0, "cargo install --locked --git somewhere ctrlshft\n"));
        for wrong in ["", "oops", &"0".repeat(64)] {
            assert_ne!(install(&[releases, ("vars.CTRL_SHA256", wrong)]).code, 0);
        }
        assert!(!sandbox.home.join("path").exists());
        assert_eq!(install(&[releases, ("vars.CTRL_SHA256", sum.trim())]).code, 0);
        assert_eq!(sandbox.ok("$(cat path)/ctrl"), "released\n");
    });
}

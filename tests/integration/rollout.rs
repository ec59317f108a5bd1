//! `ctrl repos` and `--policy URL`, against servers on loopback.

use crate::base::http_server::{self, Server};
use crate::support::fake_github::fleet::{Fleet, TOKEN};
use crate::support::fake_github::{Answer, GitHub};
use crate::support::manual::{self, Reader};
use crate::support::{CTRL, Sandbox};

const GUIDE: &str = "docs/rollout.md";

fn follow_the_guide(count: usize) {
    let (sandbox, github) = (Sandbox::new(), GitHub::start());
    github.state().fleet = Some(Fleet::at(sandbox.home.join("practice/hub")));
    let url = github.url();
    sandbox.write(
        "bin/ctrl",
        format!("#!/bin/sh\nGITHUB_API_URL={url} GH_TOKEN={TOKEN} exec '{CTRL}' \"$@\"\n"),
    );
    let page = manual::read(GUIDE).replace("200", &count.to_string());
    manual::follow(&mut Reader::new(sandbox, None), &page, false)
        .unwrap_or_else(|problem| panic!("{problem}"));

    let state = github.state();
    let pulls = &state.fleet.as_ref().unwrap().pulls;
    assert_eq!(pulls.len(), count);
    assert!(pulls.values().all(|pulls| pulls.len() == 1 && pulls[0]["title"] == "Update acme v1 → v2"));
}

#[test]
fn the_guide_takes_a_pack_across_a_few_repositories() {
    follow_the_guide(3);
}

#[test]
#[ignore = "takes a minute or two"]
fn the_guide_takes_a_pack_across_all_its_repositories() {
    follow_the_guide(200);
}

/// A pack with two tags, and two repositories that are at the first.
pub const COMPANY: &str = r#"set -e
git config --global "url.$HOME/hub/.insteadOf" https://git.example.com/
git init -q -b main hub/acme/pack.git; cd hub/acme/pack.git
echo 'fanout from="."' > module.kdl; echo 'policy { unmanaged "error" }' > policy.kdl
for tag in v1 v2; do echo $tag >> CLAUDE.md; git add .; git commit -qm $tag; git tag $tag; done
for name in api web; do
  git init -q --bare -b main ~/hub/acme/$name.git; git clone -q https://git.example.com/acme/$name.git ~/$name; cd ~/$name
  printf 'clients "codex"\nsource "acme" git="https://git.example.com/acme/pack.git" ref="v1"\nuse "@acme"\n' > ctrl.kdl
  ctrl apply -q; git add .; git commit -qm one; git push -q origin HEAD:main
done"#;

#[test]
fn a_rerun_opens_only_the_pull_requests_that_are_missing() {
    let (sandbox, github) = (Sandbox::new(), GitHub::start());
    sandbox.ok(COMPANY);
    github.state().fleet = Some(Fleet::at(sandbox.home.join("hub")));
    // A workflow sets this to its own repository, which is none of those meant.
    let variables = format!("GITHUB_REPOSITORY=acme/platform GITHUB_API_URL={}", github.url());
    let update = |folders: &str| {
        sandbox.sh(&format!("{variables} GH_TOKEN={TOKEN} ctrl repos update {folders} --ref v2 --pr"))
    };
    let opened = || Vec::from_iter(github.state().fleet.as_ref().unwrap().pulls.values().map(Vec::len));

    let ran = sandbox
        .sh(&format!("{variables} ctrl repos update api --ref v2 --pr; git -C hub/acme/api.git branch"));
    assert!(
        ran.text.contains("there is no GitHub token") && !ran.text.contains("ctrl/update"),
        "{}",
        ran.text
    );

    github.state().mishaps.push_back(("POST /repos/acme/api/pulls", Answer::refusal(422, "Not now")));
    let ran = update("api web");
    assert!(
        ran.code == 1 && ran.text.contains("1 updated, 1 failed") && !ran.text.contains(TOKEN),
        "{}",
        ran.text
    );
    let ran = update("api web");
    assert!(ran.code == 0 && ran.text.contains("1 updated, 1 already updated"), "{}", ran.text);

    // A fresh clone finds the branch on the remote, and one that was turned down stays so.
    github.state().fleet.as_mut().unwrap().pulls.get_mut("web").unwrap()[0]["state"] = "closed".into();
    sandbox.ok("git clone -q https://git.example.com/acme/api.git fresh");
    let ran = update("fresh web");
    assert!(ran.text.contains("1 declined, 1 already updated"), "{}", ran.text);
    assert_eq!(opened(), [1, 1]);

    // The update follows the default branch, also one that the clone has not fetched.
    sandbox.ok("cd fresh; touch later; git add .; git commit -qm later; git push -q");
    assert_eq!(update("api").code, 0);
    assert_eq!(
        sandbox.ok("git -C hub/acme/api.git log --format=%s ctrl/update"),
        "Update acme v1 → v2\nlater\none\n"
    );

    // The pull request's text follows the update, and is left as it is while that stays the same.
    let pull = || github.state().fleet.as_ref().unwrap().pulls["api"][0].clone();
    assert!(pull()["body"].is_null());
    sandbox.ok(r#"cd hub/acme/pack.git; echo '{"mcpServers": {"db": {"command": "db"}}}' > .mcp.json; git add .; git commit -qm v3; git tag v3"#);
    sandbox.ok(&format!("{variables} GH_TOKEN={TOKEN} ctrl repos update api --ref v3 --trust --pr"));
    assert_eq!(pull()["title"], "Update acme v1 → v3");
    assert!(pull()["body"].as_str().unwrap().contains("db"), "{}", pull());

    // A reviewer's commit is never pushed over.
    sandbox.ok("cd fresh; git pull -q origin ctrl/update; git commit -q --allow-empty -m mine; git push -q origin HEAD:ctrl/update");
    let ran = update("api");
    assert!(
        ran.code == 1 && ran.text.contains("origin/ctrl/update has commits that ctrl did not make"),
        "{}",
        ran.text
    );
    assert_eq!(opened(), [1, 1]);
}

#[test]
fn a_policy_at_a_url_is_fetched_or_is_an_error() {
    let serve = |elsewhere: String| {
        let answer = move |request: http_server::Request| {
            let has_token = http_server::header(&request, "Authorization") == "Bearer hunter2";
            match request.uri().path() {
                "/private" if has_token => http_server::response(200, [], r#"policy { unmanaged "error" }"#),
                "/moved" => http_server::response(302, [("Location", "/private")], ""),
                "/away" => http_server::response(302, [("Location", &*elsewhere)], ""),
                "/login" => http_server::response(200, [], "<html>Sign in</html>"),
                "/empty" => http_server::response(200, [], ""),
                _ => http_server::response(404, [], ""),
            }
        };
        Server::start(0, usize::MAX, answer).unwrap()
    };
    let other = serve(String::new());
    let server = serve(format!("http://{}/private", other.address()));
    let sandbox = Sandbox::new();
    sandbox.write("app/AGENTS.md", "Stray.\n");
    for (path, status) in
        [("private", 1), ("moved", 1), ("away", 2), ("login", 2), ("empty", 2), ("absent", 2)]
    {
        let url = format!("http://{}/{path}?key=hunter2", server.address());
        let ran = sandbox.sh(&format!("cd app; CTRL_POLICY_TOKEN=hunter2 ctrl drift --policy '{url}'"));
        assert!(ran.code == status && !ran.text.contains("hunter2"), "{path}: {}", ran.text);
    }
    let ran =
        sandbox.sh(&format!("cd app; ctrl drift --offline --policy http://{}/private", server.address()));
    assert!(ran.code == 2 && ran.text.contains("--offline"), "{}", ran.text);
}

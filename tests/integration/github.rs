//! `ctrl verify-token`, against a stand-in for GitHub on loopback.

use std::net::TcpListener;

use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use crate::support::Sandbox;
use crate::support::fake_github::{Answer, GitHub, KEY, Key, wrapped_base64};
use crate::support::streams::{Finish, Run, Scratch};

const MINT: &str = "POST /app/installations/99/access_tokens";
const REVOKE: &str = "DELETE /installation/token";
const KEY_VARIABLE: &str = "GITHUB_APP_PRIVATE_KEY_B64";

/// With the App's credentials in the secrets file, but for `changes`, and a personal token to hand.
fn verify(github: &GitHub, changes: &[(&str, &str)], flags: &[&str]) -> Run {
    let sandbox = Sandbox::new();
    let variables = github.variables();
    let lines = variables.iter().map(|(name, value)| (*name, value.as_str())).chain(changes.iter().copied());
    let text: String = lines.map(|(name, value)| format!("{name}='{value}'\n")).collect();
    sandbox.write("dotfiles/secrets/.env.secrets", text);
    let mut command = sandbox.ctrl(&[&["verify-token"], flags].concat());
    let run = command.env("GITHUB_API_URL", github.url()).env("GITHUB_TOKEN", "personal").run();

    let state = github.state();
    assert!(state.requests.iter().all(|request| request.bearer != "personal"));
    for secret in state.minted.iter().chain(state.requests.iter().map(|request| &request.bearer)) {
        assert!(!run.stdout.contains(&secret[..30]) && !run.stderr.contains(&secret[..30]));
    }
    run
}

fn lines(github: &GitHub) -> Vec<String> {
    github.state().requests.iter().map(|request| request.line.clone()).collect()
}

#[track_caller]
fn assert_refused(run: &Run, message: &str) {
    assert_eq!((run.code, run.stdout.as_str()), (1, "mint_success=false\n"), "{}", run.stderr);
    assert!(run.stderr.contains(message) && run.stderr.contains("hint:"), "{}", run.stderr);
}

#[test]
fn a_token_is_minted_with_the_least_rights_and_revoked() {
    let github = GitHub::start();
    let run = verify(&github, &[], &[]);
    let state = github.state();
    let expiry = run.stdout.lines().find_map(|line| line.strip_prefix("expires_at=")).unwrap();
    assert!(expiry.parse::<Timestamp>().unwrap() > Timestamp::now());
    let length = state.minted[0].len();
    assert_eq!(
        run.stdout,
        format!("mint_success=true\nexpires_at={expiry}\ntoken_len={length}\nrevoked=true\n")
    );
    assert_eq!((run.code, run.stderr.as_str()), (0, ""));
    assert_eq!(state.requests[0].body, json!({"permissions": {"metadata": "read"}}));
    assert_eq!(state.revoked, state.minted);
}

#[test]
fn a_repository_narrows_the_token_and_finds_the_installation() {
    let github = GitHub::start();
    let flags = ["--json", "--repo", "acme/shop", "--permission", "contents=write,issues=read"];
    let report = verify(&github, &[("GITHUB_APP_INSTALLATION_ID", "")], &flags).json();
    assert_eq!(lines(&github), ["GET /repos/acme/shop/installation", MINT, REVOKE]);
    let state = github.state();
    let wish = json!({"permissions": {"contents": "write", "issues": "read"}, "repositories": ["shop"]});
    assert_eq!(state.requests[1].body, wish);
    assert_eq!(
        (&report["mint_success"], &report["token_len"]),
        (&json!(true), &json!(state.minted[0].len()))
    );
}

#[test]
fn keys_work_in_each_form_that_people_have() {
    for pem in [KEY.pkcs8_pem(), KEY.pkcs1_pem().replace('\n', "\r\n")] {
        let run = verify(&GitHub::start(), &[(KEY_VARIABLE, &wrapped_base64(pem))], &[]);
        assert_eq!(run.code, 0, "{}", run.stderr);
    }
}

#[test]
fn credentials_may_come_from_the_environment() {
    let github = GitHub::start();
    let run = Sandbox::new().ctrl(&["verify-token"]).envs(github.variables()).run();
    assert_eq!((run.code, github.state().revoked.len()), (0, 1), "{}", run.stderr);
}

#[test]
fn bad_settings_fail_before_any_request() {
    let public_key = wrapped_base64(KEY.public_pem());
    let unset = [("GITHUB_APP_ID", ""), ("GITHUB_APP_INSTALLATION_ID", ""), (KEY_VARIABLE, "")];
    let cases: [(&[_], _); 8] = [
        (&unset, "no GitHub App is set up"),
        (&unset[..1], "GITHUB_APP_ID is not set"),
        (&unset[1..2], "GITHUB_APP_INSTALLATION_ID is not set"),
        (&unset[2..], "GITHUB_APP_PRIVATE_KEY_B64 is not set"),
        (&[("GITHUB_APP_INSTALLATION_ID", "99/../1")], "is not a number"),
        (&[(KEY_VARIABLE, "not base64!")], "is not the base64 of an RSA private key"),
        (&[(KEY_VARIABLE, &public_key)], "is not the base64 of an RSA private key"),
        (&[("GITHUB_API_URL", "127.0.0.1/api")], "is not an https:// address"),
    ];
    for (changes, message) in cases {
        let github = GitHub::start();
        assert_refused(&verify(&github, changes, &[]), message);
        assert_eq!(lines(&github), [""; 0]);
    }
}

#[test]
fn a_refusal_is_explained_and_not_retried() {
    let other_key = wrapped_base64(Key::generate().pkcs1_pem());
    let cases: [(&[_], &[_], _); 5] = [
        (&[(KEY_VARIABLE, other_key.as_str())], &[], "(401): The JWT could not be decoded"),
        (&[("GITHUB_APP_ID", "1")], &[], "(401)"),
        (&[("GITHUB_APP_INSTALLATION_ID", "1")], &[], "(404)"),
        (&[], &["--repo", "acme/other"], "(422)"),
        (&[], &["--permission", "workflows=write"], "(422)"),
    ];
    for (changes, flags, message) in cases {
        let github = GitHub::start();
        assert_refused(&verify(&github, changes, flags), message);
        assert_eq!(lines(&github).len(), 1);
    }
}

#[test]
fn a_wrong_clock_is_corrected_from_the_answer() {
    for (minutes, expected) in
        [(0, &[MINT, REVOKE][..]), (30, &[MINT, MINT, REVOKE]), (-30, &[MINT, MINT, REVOKE])]
    {
        let github = GitHub::start();
        github.state().skew = SignedDuration::from_mins(minutes);
        assert_eq!(verify(&github, &[], &[]).code, 0);
        assert_eq!(lines(&github), expected);
    }
}

fn used_up(reset_in: i64) -> Answer {
    let answer = Answer::refusal(403, "API rate limit exceeded").header("x-ratelimit-remaining", 0);
    answer.header("x-ratelimit-reset", Timestamp::now().as_second() + reset_in)
}

#[test]
fn passing_trouble_is_waited_out() {
    let github = GitHub::start();
    github.state().mishaps.extend([
        (MINT, Answer::refusal(429, "Slow down").header("retry-after", 0)),
        (MINT, Answer::refusal(502, "Bad gateway")),
        (MINT, used_up(0)),
        (REVOKE, Answer::refusal(401, "Bad credentials")),
    ]);
    let run = verify(&github, &[], &[]);
    assert!(run.stdout.ends_with("revoked=true\n"), "{}", run.stderr);
    assert_eq!(lines(&github), [MINT, MINT, MINT, MINT, REVOKE, REVOKE]);
}

#[test]
fn lasting_trouble_ends_the_attempt() {
    let again = || Answer::refusal(429, "Slow down").header("retry-after", 0);
    let cases = [
        (vec![used_up(3000)], "rate limit is used up"),
        (vec![Answer::refusal(403, "Wait").header("retry-after", 900)], "try again in 900 seconds"),
        (vec![Answer::refusal(403, "You have exceeded a secondary rate limit")], "try again in 60 seconds"),
        (vec![again(), again(), again(), again()], "rate limit is used up"),
        (vec![Answer::refusal(403, "This installation has been suspended")], "(403): This installation"),
        (vec![Answer::new(200, json!("<html>"))], "not what GitHub's API sends"),
        (vec![Answer::new(201, json!({"token": "", "expires_at": "soon"}))], "not what GitHub's API sends"),
    ];
    for (answers, message) in cases {
        let (github, attempts) = (GitHub::start(), answers.len());
        github.state().mishaps.extend(answers.into_iter().map(|answer| (MINT, answer)));
        assert_refused(&verify(&github, &[], &[]), message);
        assert_eq!(lines(&github).len(), attempts, "{message}");
    }
}

#[test]
fn a_token_that_cannot_be_revoked_is_reported() {
    let github = GitHub::start();
    github.state().mishaps.push_back((REVOKE, Answer::refusal(404, "Not Found")));
    let run = verify(&github, &[], &[]);
    assert!(
        run.stdout.ends_with("revoked=false\n") && run.stderr.contains("it expires at"),
        "{}",
        run.stderr
    );
}

#[test]
fn a_server_that_never_answers_times_out() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", silent.local_addr().unwrap());
    assert_refused(&verify(&GitHub::start(), &[("GITHUB_API_URL", &url)], &["--timeout", "1"]), "timeout");
}

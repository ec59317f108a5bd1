use super::*;
use crate::base::redact::{MASK, Redactor};

#[test]
fn a_file_is_judged_by_its_name_and_its_content() {
    let judge = |name: &str, text: &str| {
        in_file(name.as_ref(), text.as_bytes(), &[], Suspicion::Likely).map(|found| found.to_string())
    };
    assert_eq!(judge("home/aws/credentials", "").unwrap(), "is a file of credentials");
    let generated = "q7Zp2Lm9Xc4Vb8Nk1Rt6Yw3H";
    let secret = [
        ("zshrc", "export DB_PW=letmein".to_owned()),
        ("run.sh", format!("curl -H \"x-functions-key: {generated}\" host")),
        ("run.sh", format!("server --key {generated}")),
        ("run.sh", format!(": \"${{API_KEY:-{generated}}}\"")),
        ("agent.md", format!("mcpServers: {{a: {{env: {{A: {generated}}}}}}}\n---\nText.")),
        ("run.ps1", format!("$token = '{generated}'")),
        ("notes.md", format!("Send Bearer {generated} with it.")),
        ("pod.yaml", format!("  value: {generated}\n  name: API_KEY")),
        ("mcp.json", format!(r#"{{"servers": {{"a": {{"url": "https://acme.dev/{generated}/mcp"}}}}}}"#)),
    ];
    let arguments = format!("[\n  \"--key\",\n  \"{generated}\"\n]");
    assert_eq!(Redactor::default().text(&arguments), arguments.replace(generated, MASK));
    for (name, text) in secret {
        let first_line = if name == "agent.md" { "---" } else { "" };
        assert_eq!(
            judge(name, &format!("\u{feff}{first_line}\r\n{text}")).as_deref(),
            Some("holds a secret on line 2"),
            "{text}"
        );
    }
    let wide = format!("\u{feff}$env:API_KEY = '{generated}'")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect::<Vec<_>>();
    assert!(in_file("profile.ps1".as_ref(), &wide, &[], Suspicion::Sure).is_some());
    assert_eq!(judge("run.py", "token = settings.v2\npassword = read_password(2)\nkey = 'ctrl+k'"), None);
}

/// `§` in `text` stands for a generated key.
fn is_kept_out(name: &str, text: &str, least: Suspicion) -> bool {
    let text = text.replace('§', &["q7Zp2Lm9Xc4V", "b8Nk1Rt6Yw3H"].concat());
    in_file(name.as_ref(), text.as_bytes(), &[], least).is_some()
}

#[test]
fn keys_in_code_prose_rules_and_logins_stop_a_push() {
    let files = [
        ("run.js", "const key = process.env.API_KEY || '§';"),
        ("run.js", "connect(process.env.DB_PASS ?? \"Summer5924!\")"),
        ("run.py", "k = os.environ.get('API_KEY', '§')"),
        ("run.py", "k = os.getenv('DB_PASSWORD', default='Summer5924!')"),
        ("run.py", "k = os.getenv('DB_PASSWORD') or 'Summer5924!'"),
        ("run.py", "requests.get(url, auth=('me', '§'))"),
        ("run.sh", ": \"${API_KEY:=§}\""),
        ("run.sh", "run ${DB_PASSWORD-'Summer5924!'}"),
        ("token.txt", "§\r\n"),
        (".api-key", "# mine\n3fce3b5bb0236da2df6d99672afb8a71"),
        ("password", "Summer5924!"),
        ("data", "§\n"),
        ("SKILL.md", "The API key is §."),
        ("SKILL.md", "Use this token:\n\n```\n§\n```"),
        ("settings.json", r#"{"permissions":{"allow":["Bash(mysql -uroot -pSummer5924!:*)"]}}"#),
        ("settings.json", r#"["Bash(tool --password letmein)", "Read"]"#),
        ("settings.json", r#"["Bash(sqlcmd -P 'Pa$$word':*)"]"#),
        ("curlrc", "user = \"me:§\""),
        ("curlrc", "--proxy-user me:Summer5924!"),
        ("config", "---\nBUNDLE_GEMS__ACME__COM: \"ab12cd34:9d5c7c9a48e66f3f\""),
    ];
    let missed: Vec<_> =
        files.iter().filter(|(name, text)| !is_kept_out(name, text, Suspicion::Likely)).collect();
    assert!(missed.is_empty(), "{missed:#?}");
    assert!(is_kept_out(".wgetrc", "header = X-Acme: §", Suspicion::Private));
    assert!(is_kept_out("SKILL.md", "Call it with the key `§`.", Suspicion::Private));
}

#[test]
fn ordinary_skills_and_settings_are_adopted() {
    let files = [
        ("run.js", "const key = process.env.API_KEY || '';\nconst token = options.token ?? 'none';"),
        ("run.py", "require('API_KEY', 'S3_BUCKET')\nos.getenv('API_KEY', 'your-key-1')\nf(token=token2)"),
        ("run.sh", ": \"${API_KEY:?is missing}\" \"${TOKEN:=$OTHER}\""),
        ("SKILL.md", "The token fix is commit 3fce3b5bb0236da2df6d99672afb8a719642eca7."),
        ("SKILL.md", "The public key is §. The token ID is §.\nSee auth at https://acme.dev/d/§"),
        ("VERSION", "3fce3b5bb0236da2df6d99672afb8a719642eca7\n"),
        ("settings.json", r#"["Bash(heroku auth:whoami)", "Bash(npm run token:refresh:*)"]"#),
        ("compose.yaml", "user: 1000:100000\nuser: app123:app123"),
        (".bundle/config", "BUNDLE_BUILD__PG: \"--with-pg=pg16\"\nBUNDLE_JOBS: \"4\""),
        ("settings.json", r#"["Bash(gh auth token:*)", "Bash(mysql -p:*)", "Bash(export API_KEY=*)"]"#),
    ];
    let withheld: Vec<_> =
        files.iter().filter(|(name, text)| is_kept_out(name, text, Suspicion::Private)).collect();
    assert!(withheld.is_empty(), "{withheld:#?}");
}

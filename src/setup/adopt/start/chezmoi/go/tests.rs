use super::*;

fn converted(text: &str) -> Converted<String> {
    let mut library = Library::new("/nowhere".into(), "home", "templates");
    library.data = serde_json::json!({"email": "", "user": "", "tools": []});
    library.convert(text)
}

#[test]
fn common_forms_read_as_if_written_in_jinja() {
    let cases = [
        ("{{ .email }} {{ .user }}", "{{ email }} {{ vars.user }}"),
        (r#"{{- if eq .chezmoi.os "darwin" -}} a {{ end }}"#, r#"{%- if os == "macos" -%} a {% endif %}"#),
        (
            "{{ range .tools }}{{ . | quote }}{{ end }}",
            "{% for _item in tools %}{{ _item | go_quote }}{% endfor %}",
        ),
        ("${#list} {{/* note */}}", r#"${{ "{#" }}list} {# note #}"#),
    ];
    for (go, jinja) in cases {
        assert_eq!(converted(go).as_deref(), Ok(jinja));
    }
}

#[test]
fn what_has_no_exact_equal_is_refused() {
    let cases = [
        (r#"{{ (onepassword "x").field }}"#, "`onepassword`"),
        (r#"{{ printf "%5d" 1 }}"#, r#"the format "%5d""#),
        ("{{ .chezmoi.fqdnHostname }}", "`.chezmoi.fqdnHostname`"),
        ("{{ . | toJson }}", "`.` as a whole"),
        (r#"{{ (stat "x").size }}"#, "`stat`, other than as a test"),
        (r#"{{ promptString "x" }}"#, "`promptString`"),
        ("{{ if .email }}", "syntax that ctrl cannot read"),
        ("{{ .email", "syntax that ctrl cannot read"),
    ];
    for (go, what) in cases {
        assert_eq!(converted(go), Err(what.to_owned()));
    }
}

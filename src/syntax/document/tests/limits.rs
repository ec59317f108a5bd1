use super::*;

fn refusal(format: Format, text: &str) -> String {
    Document::parse(format, text).err().expect("past the limit").message
}

#[test]
fn deep_nesting_is_refused() {
    for depth in [150, 50_000] {
        let brackets = "[".repeat(depth) + &"]".repeat(depth);
        let cases = [
            (Format::Json, format!("{{\"a\": {brackets}}}")),
            (Format::Toml, format!("a = {brackets}")),
            (Format::Toml, format!("{}a = 1", "a.".repeat(depth))),
            (
                Format::Toml,
                format!(
                    "a = {}1{}",
                    format!("{{{}a = ", "a.".repeat(70)).repeat(depth.min(70)),
                    "}".repeat(70)
                ),
            ),
            (Format::Yaml, format!("a: {brackets}")),
            (Format::Yaml, format!("a:\n{}x", "- ".repeat(depth))),
        ];
        for (format, text) in cases {
            assert!(
                refusal(format, &text).contains("nest deeper"),
                "{}: {}",
                &text[..20],
                refusal(format, &text)
            );
        }
    }
}

#[test]
fn aliases_cannot_multiply_or_deepen_a_value() {
    let chain = |links: usize, wrap: &dyn Fn(String) -> String| {
        let link = |index: usize| format!("a{0}: &a{0} {1}\n", index + 1, wrap(format!("*a{index}")));
        format!("a0: &a0 x\n{}", (0..links).map(link).collect::<String>())
    };
    let bomb = chain(30, &|alias| format!("[{}]", format!("{alias} ,").repeat(9)));
    assert!(refusal(Format::Yaml, &bomb).contains("aliases copy more"));
    assert!(refusal(Format::Yaml, &chain(200, &|alias| format!("[{alias}]"))).contains("nest deeper"));
}

#[test]
fn large_files_are_refused() {
    assert!(refusal(Format::Yaml, &" ".repeat((8 << 20) + 1)).contains("8 MiB"));
    assert!(refusal(Format::Json, &" ".repeat((64 << 20) + 1)).contains("64 MiB"));
}

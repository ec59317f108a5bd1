//! What real clients send to the model in a project that has a stack and a customer.

use crate::support::Sandbox;
use crate::support::real;
use crate::support::streams::{Finish, Scratch};

const NEXTJS: &str = include_str!("../../../modules/contexts/instructions/nextjs.md");
const REACT: &str = include_str!("../../../modules/contexts/instructions/react.md");
const PHP: &str = include_str!("../../../modules/contexts/instructions/php.md");
const FILLER: &str = "Keep the basket total in cents.\n";
/// Enough to bring the hook's text close to its budget, which no client may cut.
const REPEATS: usize = (8_900 - NEXTJS.len() - REACT.len()) / FILLER.len();

fn sends_only_the_matching_instructions(client: &str) {
    let sandbox = Sandbox::new();
    let rules = format!("ACME-FIRST\n{}ACME-LAST\n", FILLER.repeat(REPEATS));
    let files = [
        ("dotfiles/manifest.kdl", format!("clients \"{client}\"\nuse \"builtin:contexts\"\n")),
        ("dotfiles/customers/acme/.projects", "~/shop\n".to_owned()),
        ("dotfiles/customers/acme/customer.instructions.md", rules),
        ("dotfiles/customers/zeta/.projects", "~/blog\n".to_owned()),
        ("dotfiles/customers/zeta/customer.instructions.md", "ZETA-RULES\n".to_owned()),
        ("shop/next.config.ts", String::new()),
    ];
    files.iter().for_each(|(path, text)| sandbox.write(path, text));
    let applied = sandbox.ctrl(&["apply"]).run();
    assert_eq!(applied.code, 0, "{}", applied.stderr);

    let seen = real::Session::new(client, &sandbox.home, &sandbox.path("shop")).run();
    seen.assert_finished();
    let opening = seen.opening();
    let longest_line = |text: &'static str| text.lines().max_by_key(|line| line.len()).expect("it has text");
    for wanted in [longest_line(NEXTJS), "ACME-FIRST", "ACME-LAST"] {
        assert_eq!(opening.matches(wanted).count(), 1, "{wanted}\n{opening}");
    }
    assert_eq!(opening.matches(FILLER.trim()).count(), REPEATS);
    assert!(!opening.contains(longest_line(PHP)) && !opening.contains("ZETA-RULES"));
}

macro_rules! for_each_client {
    ($($client:ident)*) => {$(
        #[test]
        #[ignore = "needs the real clients"]
        fn $client() {
            real::offline(|| sends_only_the_matching_instructions(stringify!($client)));
        }
    )*};
}

for_each_client!(claude codex gemini copilot opencode);

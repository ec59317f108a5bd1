//! `ctrl context`, the instructions that go with it, and customers.

use serde_json::json;

use crate::support::Sandbox;
use crate::support::streams::{Finish, Run, Scratch};

const INSTALLED: &str = ".config/ctrl/contexts";

/// Each entry is `PATH` or `PATH:TEXT`, below the home.
fn with_files(files: &[&str]) -> Sandbox {
    let sandbox = Sandbox::new();
    for file in files {
        let (path, text) = file.split_once(':').unwrap_or((file, ""));
        sandbox.write(&path.replace("INSTALLED", INSTALLED), text);
    }
    sandbox
}

fn context_in(sandbox: &Sandbox, folder: &str, flags: &[&str]) -> Run {
    std::fs::create_dir_all(sandbox.path(folder)).expect("the folder can be made");
    let run = sandbox.ctrl(&[&["context"], flags].concat()).current_dir(sandbox.path(folder)).run();
    assert_eq!(run.code, 0, "{}", run.stderr);
    run
}

fn variable(run: &Run, name: &str) -> String {
    run.stdout.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix('=')).expect(name).to_owned()
}

#[test]
fn each_signal_selects_its_context() {
    const REACT: &str = r#"p/package.json:{"dependencies": {"react": "19"}}"#;
    let cases: &[(&[&str], &str)] = &[
        (&[], ""),
        (&[REACT], ",react,node"),
        (&[REACT, "p/next.config.mts", "p/tsconfig.json"], ",nextjs,node,typescript"),
        (
            &["p/package.json:\u{feff}{\"devDependencies\":\r\n{\"next\": \"16\", \"react\": \"19\"}}"],
            ",nextjs,node",
        ),
        (&[r#"p/package.json:{"dependencies": {"react": "1", "react-native": "1"}}"#], ",react-native,node"),
        (&[r#"p/package.json:{"keywords": ["react-native"], "scripts": {"react": "x"}}"#], ",node"),
        (&["p/artisan", "p/composer.json", "p/compose.yaml"], ",php,docker,laravel"),
        (&["p/sanity.cli.ts", "p/prisma/schema.prisma"], ",sanity,prisma"),
        (&["p/Pipfile", "p/Cargo.toml", "p/go.mod"], ",python,rust,go"),
        (&["p/artisan/notes", "p/below/go.mod"], ""),
    ];
    for (files, contexts) in cases {
        let run = context_in(&with_files(files), "p", &[]);
        assert_eq!(variable(&run, "ACTIVE_CONTEXTS"), format!("general{contexts}"), "{files:?}");
        assert_eq!(run.stderr, "");
    }
}

#[test]
fn the_search_goes_up_to_the_root_and_no_further() {
    let sandbox = with_files(&[
        ".git/HEAD",
        "package.json",
        "work/go.mod",
        "work/mono/.git",
        "work/mono/Dockerfile",
        "work/mono/api/composer.json",
        "work/mono/web/next.config.js",
        "work/plain/Cargo.toml",
    ]);
    let cases = [
        ("work/mono/web/app/deep", "work/mono", json!(["general", "nextjs", "docker"])),
        ("work/mono", "work/mono", json!(["general", "docker"])),
        ("work/plain/src", "work/plain", json!(["general", "rust"])),
        ("notes/2027", "notes/2027", json!(["general"])),
    ];
    for (folder, root, contexts) in cases {
        let report = context_in(&sandbox, folder, &["--json"]).json();
        assert_eq!(
            (&report["contexts"], &report["root"]),
            (&contexts, &json!(sandbox.path(root))),
            "{folder}"
        );
    }
}

#[test]
fn installed_files_add_contexts_signals_and_instructions() {
    let sandbox = with_files(&[
        r#"INSTALLED/a.json:{"version": 1, "contexts": [{"name": "terraform", "files": ["infra/*.tf"]}]} // ours"#,
        "INSTALLED/b.toml:version = 1\n[[contexts]]\nname = 'python'\nfiles = ['uv.lock']\n",
        "INSTALLED/instructions/terraform.md:\u{feff}---\r\napplyTo: '**'\r\n---\r\nPlan first.\r\n",
        "INSTALLED/instructions/python.md:Use uv.",
        "INSTALLED/instructions/python.a-team.md:Type everything.",
        "INSTALLED/instructions/php.md:Not here.",
        "p/infra/main.tf",
        "p/uv.lock",
    ]);
    assert_eq!(
        context_in(&sandbox, "p", &["--instructions"]).stdout,
        "Active contexts: general, python, terraform.\n\nUse uv.\n\nType everything.\n\nPlan first.\n"
    );
    assert_eq!(context_in(&sandbox, "elsewhere", &["--instructions"]).stdout, "");
}

#[test]
fn a_broken_file_costs_a_warning_and_nothing_else() {
    let cases = [
        ("INSTALLED/x.json:{", "x.json is ignored: line 1"),
        (r#"INSTALLED/x.json:{"version": 2, "contexts": []}"#, "reads only `version` 1"),
        (
            r#"INSTALLED/x.json:{"version": 1, "contexts": [{"name": "a", "file": []}]}"#,
            "unknown field `file`",
        ),
        (r#"INSTALLED/x.json:{"version": 1, "contexts": [{"name": "a,b"}]}"#, "cannot be the name"),
        ("p/package.json:{,}", "package.json is not JSON"),
        ("dotfiles/customers/acme/.projects:\nrelative/path", ".projects, line 2 is ignored"),
        ("dotfiles/customers/acme/.projects:~/p = ../../up", ".projects, line 1 is ignored"),
    ];
    for (file, message) in cases {
        let run = context_in(&with_files(&[file, "p/go.mod"]), "p", &[]);
        assert!(
            variable(&run, "ACTIVE_CONTEXTS").ends_with(",go") && run.stderr.contains(message),
            "{}",
            run.stderr
        );
    }
}

#[test]
fn instructions_past_the_budget_are_named_and_never_cut() {
    let sandbox = with_files(&["p/go.mod", "p/Cargo.toml", "INSTALLED/instructions/go.md:Short."]);
    let long = format!("{INSTALLED}/instructions/rust.md");
    sandbox.write(&long, "Long. ".repeat(2000));
    let text = context_in(&sandbox, "p", &["--instructions"]).stdout;
    assert!(text.contains("Short.") && !text.contains("Long."), "{text}");
    assert!(text.ends_with(&format!("- {}\n", sandbox.path(&long).display())), "{text}");
}

#[test]
fn the_longest_listed_path_picks_the_customer() {
    let sandbox = with_files(&[
        "dotfiles/customers/acme/.projects:\u{feff}# theirs\r\n~/work/\r\n$HOME/link = linked # moved\r\n",
        "dotfiles/clients/zeta/.projects:~/work/z=shop\n\"~/a = b #1\" = odd",
        "dotfiles/clients/_template/.projects:~",
        "real/file",
    ]);
    std::os::unix::fs::symlink("real", sandbox.path("link")).unwrap();
    let cases = [
        ("work/x", "acme", ""),
        ("work/z/src", "zeta", "shop"),
        ("work/zz", "acme", ""),
        ("real", "acme", "linked"),
        ("a = b #1", "zeta", "odd"),
        ("workshop", "", ""),
    ];
    for (folder, customer, project) in cases {
        let run = context_in(&sandbox, folder, &[]);
        let found = ["ACTIVE_CUSTOMER", "ACTIVE_CLIENT", "ACTIVE_PROJECT"].map(|name| variable(&run, name));
        assert_eq!(found, [customer, customer, project], "{folder}");
    }
}

#[test]
fn a_customers_text_reaches_only_that_customers_folders() {
    let sandbox = with_files(&[
        "dotfiles/clients/old/.projects:~/old = site",
        "dotfiles/clients/old/client.instructions.md:Old's rules.",
        "dotfiles/clients/old/projects/site/project.instructions.md:The site's rules.",
    ]);
    let created = sandbox.ctrl(&["new-client", "acme", "--name", "Acme Corp", "--path", "My Shop #2"]).run();
    assert_eq!(created.code, 0, "{}", created.stderr);

    assert_eq!(
        context_in(&sandbox, "old", &["--instructions"]).stdout,
        "Active contexts: general. Customer: old. Project: site.\n\nOld's rules.\n\nThe site's rules.\n"
    );
    let text = context_in(&sandbox, "My Shop #2/src", &["--instructions"]).stdout;
    assert!(
        text.contains("Project: my-shop-2.") && text.contains("# Acme Corp") && !text.contains("rules"),
        "{text}"
    );

    let git =
        |args: &[&str]| sandbox.command("git").args(args).current_dir(sandbox.path("dotfiles")).run().stdout;
    git(&["init"]);
    assert_eq!(git(&["status", "--short"]), "?? clients/\n");
}

#[test]
fn a_new_customer_never_replaces_one_or_leaves_its_folder() {
    let sandbox = with_files(&["dotfiles/clients/old/.projects", "dotfiles/customers/acme/.projects:mine"]);
    for slug in ["old", "acme", "../up", "_template", "a b", ""] {
        assert_eq!(sandbox.ctrl(&["new-client", slug]).run().code, 2, "{slug}");
    }
    assert_eq!(std::fs::read_dir(sandbox.path("dotfiles/customers")).unwrap().count(), 1);
    assert_eq!(sandbox.read("dotfiles/customers/acme/.projects"), "mine");
}

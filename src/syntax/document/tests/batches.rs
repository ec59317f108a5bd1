use std::collections::BTreeMap;

use fastrand::Rng;
use serde_json::json;

use super::samples::{NAMES, Sampler};
use super::*;
use crate::syntax::document::{Edit, Outline, Wanted};

const FORMATS: [Format; 4] = [Format::Json, Format::Toml, Format::Yaml, Format::Ini];

type Batch = Vec<(Vec<String>, Edit)>;

fn one_by_one(document: &Document, batch: &Batch) -> Option<Document> {
    let mut document = document.clone();
    batch.iter().try_for_each(|(key, edit)| document.edit_alone(key, edit)).ok()?;
    Some(document)
}

fn random_batch(sampler: &mut Sampler, document: &Document) -> Batch {
    let mut batch = Batch::new();
    for _ in 0..12 {
        let names = [NAMES, ["e", "f", "g", "h"]].concat();
        let key: Vec<_> = (0..sampler.rng.usize(1..=2)).map(|_| sampler.pick(&names).to_owned()).collect();
        let edit = match (document.members(&key), sampler.rng.usize(..3)) {
            (Some(members), 0 | 1) => {
                let like = members.first().cloned().unwrap_or(json!("new"));
                let mut changed = BTreeMap::new();
                for index in 0..members.len() {
                    changed.extend(
                        sampler.rng.bool().then(|| (index, sampler.rng.bool().then(|| like.clone()))),
                    );
                }
                Edit::Members { changed, added: vec![like; sampler.rng.usize(..5)] }
            }
            (_, 0) => Edit::Remove,
            _ => Edit::Put(sampler.value(1).into()),
        };
        if batch.iter().all(|(other, _)| !other.starts_with(&key) && !key.starts_with(other)) {
            batch.push((key, edit));
            if one_by_one(document, &batch).is_none() {
                batch.pop();
            }
        }
    }
    batch
}

#[test]
fn rounds_give_the_value_of_single_edits_and_keep_json_strict() {
    for format in FORMATS {
        let mut in_rounds = 0;
        for seed in 0..100 {
            let mut sampler = Sampler { rng: Rng::with_seed(seed), format };
            let document = parse(format, &sampler.document());
            let batch = random_batch(&mut sampler, &document);
            let Some(edited) = document.clone().edited_in_rounds(&batch) else { continue };
            in_rounds += 1;
            assert_eq!(
                edited.value(),
                one_by_one(&document, &batch).unwrap().value(),
                "{:?}",
                document.text()
            );
            assert_eq!(edited.value(), parse(format, edited.text()).value());
            let is_strict = |document: &Document| serde_json::from_str::<Value>(document.text()).is_ok();
            assert!(is_strict(&edited) || !is_strict(&document), "{:?}", edited.text());
        }
        assert!(in_rounds > 50, "only {in_rounds} batches of {format:?} could be made in rounds");
    }
}

#[test]
fn long_runs_are_made_in_rounds_and_spelled_as_single_edits_are() {
    let files = [
        (Format::Json, "{\n  \"s\": {\n    \"own\": \"1\",\n    \"list\": [\"a\", \"b\"]\n  }\n}\n"),
        (Format::Json, r#"{"s":{"own":"1","list":["a","b"]}}"#),
        (Format::Toml, "[s]\nown = \"1\" # mine\nlist = [\n  \"a\",\n  \"b\",\n]\n"),
        (Format::Toml, "# ctrl:begin b\n[s]\nown = \"1\"\nlist = [\"a\", \"b\"]\n# ctrl:end b\n"),
        (Format::Yaml, "s:\r\n  own: \"1\"\r\n  list:\r\n    - a\r\n    - b"),
        (Format::Ini, "[s]\nown = 1\nlist = a\n    b\n"),
        (Format::Ini, "[s]\n\town = 1\n\tlist = a\n\tlist = b\n"),
    ];
    for (format, original) in files {
        let mut document = parse(format, original);
        let mut check = |batch: Batch| {
            let edited =
                document.clone().edited_in_rounds(&batch).unwrap_or_else(|| panic!("{:?}", document.text()));
            assert_eq!(edited.text(), one_by_one(&document, &batch).unwrap().text());
            document = edited.clone();
            edited
        };
        let each = |path: &str, edit: &dyn Fn() -> Edit| {
            (0..6).map(|at| (key(&path.replace('#', &at.to_string())), edit())).collect()
        };
        let put = |text: &'static str| move || Edit::Put(json!(text).into());
        let members = |changed: Vec<_>, added| {
            vec![(key("s>list"), Edit::Members { changed: changed.into_iter().collect(), added })]
        };

        check(members(Vec::new(), (0..6).map(|at| json!(format!("m{at}"))).collect()));
        check(members((2..8).map(|at| (at, Some(json!(format!("n{at}"))))).collect(), Vec::new()));
        check(members((2..8).map(|at| (at, None)).collect(), Vec::new()));
        check(each("s>k#", &put("x")));
        let full = check(each("s>k#", &put("y")));
        check(each("m#>k", &put("x")));
        check(each("m#", &|| Edit::Remove));
        let mut emptied = check(each("s>k#", &|| Edit::Remove));
        assert_eq!(emptied.text(), original);

        let back: Batch = each("s>k#", &|| Edit::Remove);
        let back =
            back.into_iter().rev().map(|(key, _)| (key.clone(), Edit::Put(full.excerpt(&key).unwrap())));
        emptied = emptied.edited_in_rounds(&back.collect::<Batch>()).unwrap();
        assert_eq!(emptied.text(), full.text());
    }
}

#[test]
fn an_edit_that_cannot_be_made_is_named_among_many() {
    let mut batch: Batch = (0..40).map(|at| (key(&format!("k{at}")), Edit::Put(json!(1).into()))).collect();
    batch.insert(25, (key("a>b"), Edit::Put(json!(1).into())));
    let error = parse(Format::Json, r#"{"a": 1}"#).edit_all(&batch).unwrap_err();
    assert!(error.message.contains("`a` is not a map"), "{error}");
}

#[test]
fn an_edit_of_an_outline_is_that_of_the_whole_file() {
    let projects: Value = (0..3000).map(|at| (format!("/p/{at}"), json!({"seen": [at, "é"]}))).collect();
    let whole = json!({"first": 1, "projects": projects, "servers": {}, "last": [2]});
    let keys = [key("projects>/p/7>trusted"), key("servers>db"), key("new")];
    let wanted = || keys.iter().map(|key| Wanted { key, is_whole: true }).collect();
    let edited = |text: &str| {
        let mut document = parse(Format::Json, text);
        keys.iter().for_each(|key| document.set(key, &json!({"a": [1]})).unwrap());
        document.text().to_owned()
    };
    for text in [whole.to_string(), format!("\u{feff}{whole:#}\n").replace('\n', "\r\n")] {
        let outline = Outline::of(&text, wanted()).unwrap();
        assert!(outline.text.len() < 1000, "{}", outline.text);
        assert_eq!(outline.unfold(&edited(&outline.text)).unwrap(), edited(&text));
        assert!(outline.unfold("{}").is_none());
    }
    for text in [format!("// mine\n{whole}"), format!("{whole},"), whole.to_string().replace("[7,", "[7,,")] {
        assert!(Outline::of(&text, wanted()).is_none());
    }
}

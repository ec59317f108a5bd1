//! Random documents in random styles.

use fastrand::Rng;

use super::{Format, Value};

pub(super) const NAMES: [&str; 4] = ["a", "b", "core", "d"];

pub(super) struct Sampler {
    pub rng: Rng,
    pub format: Format,
}

impl Sampler {
    pub(super) fn pick<'a>(&mut self, options: &[&'a str]) -> &'a str {
        options[self.rng.usize(..options.len())]
    }

    fn names(&mut self, least: usize) -> Vec<&'static str> {
        let mut names = NAMES.to_vec();
        self.rng.shuffle(&mut names);
        names.truncate(self.rng.usize(least..=3));
        names
    }

    /// A value that fits `levels` below its key.
    pub(super) fn value(&mut self, levels: usize) -> Value {
        match self.rng.usize(..if levels == 0 { 3 } else { 5 }) {
            0 => self.rng.i32(-9..99).into(),
            1 | 2 => {
                self.pick(&["x", "two words", "no", "a#b; c", "\"é\\", "1.0", "[x]: y,", "=", "//x"]).into()
            }
            3 => (0..self.rng.usize(..3)).map(|_| self.value(levels - 1)).collect(),
            _ => self.names(0).into_iter().map(|name| (name, self.value(levels - 1))).collect(),
        }
    }

    pub(super) fn document(&mut self) -> String {
        let mut text = match self.format {
            Format::Json => self.pick(&["", "// top\n"]).to_owned() + &self.flow(true, 2, "") + "\n",
            Format::Toml => self.toml(),
            Format::Yaml => self.pick(&["", "# top\n\n", "---\n"]).to_owned() + &self.yaml_block(true, 2, ""),
            Format::Ini => self.ini(),
        };
        if self.rng.usize(..4) == 0 {
            text.truncate(text.trim_end().len());
        }
        let endings: &[&str] = [&["\n"][..], &["\n"], &["\r\n"], &["\n", "\r\n"]][self.rng.usize(..4)];
        let bom = self.pick(&["", "", "\u{feff}"]).to_owned();
        bom + &text
            .split_inclusive('\n')
            .map(|line| line.replace('\n', self.pick(endings)))
            .collect::<String>()
    }

    fn scalar(&mut self) -> &'static str {
        self.pick(match self.format {
            Format::Json => &["1.0", "-1e3", "\"\\u00e9 // }\"", "true", "12345678901234567890123"],
            Format::Toml => &["0x10", "1_000", "'é # ]'", "2026-01-01", "\"\"\"\n[x]\n\"\"\""],
            Format::Yaml => &["0x10", "'é # ]'", "\"x\"", "plain words", "!!str 1"],
            Format::Ini => &["1", "two words", "\"é\"", "https://host/?a=b"],
        })
    }

    /// The end of a line, and perhaps more lines that hold no value.
    fn line_end(&mut self) -> String {
        let comment = if self.format == Format::Json { "//" } else { "#" };
        self.pick(&["\n", "\n", "\n", "  \n", " § beside\n", "\n\n", "\n§ below\n", "\n\n§ above\n"])
            .replace('§', comment)
    }

    fn flow(&mut self, is_map: bool, levels: usize, outer: &str) -> String {
        let is_unfolded = self.rng.bool() && !(is_map && self.format == Format::Toml);
        let indent = format!(
            "{outer}{}",
            self.pick(if self.format == Format::Yaml { &["  "] } else { &["  ", "    ", "\t"] })
        );
        let (open, close) = if is_map { ("{", "}") } else { ("[", "]") };
        let names = self.names(0);
        let mut text = open.to_owned();
        for (index, name) in names.iter().enumerate() {
            let gaps: &[&str] =
                if self.format == Format::Json { &["", " ", " /* c */ "] } else { &["", " "] };
            text += &if is_unfolded { self.line_end() + &indent } else { self.pick(gaps).to_owned() };
            text += &match self.format {
                _ if !is_map => String::new(),
                Format::Json => format!("\"{name}\"{}", self.pick(&[":", ": "])),
                Format::Toml => format!("{name}{} = ", self.pick(&["", "", ".a"])),
                _ => format!("{name}: "),
            };
            text += &self.inline(levels, &indent);
            if index + 1 < names.len() || self.rng.usize(..4) == 0 {
                text += ",";
            }
        }
        if is_unfolded && !names.is_empty() {
            text += &(self.line_end() + outer);
        }
        text + close
    }

    fn inline(&mut self, levels: usize, indent: &str) -> String {
        match self.rng.usize(..4) {
            kind @ 0..2 if levels > 0 => self.flow(kind == 0, levels - 1, indent),
            _ => self.scalar().to_owned(),
        }
    }

    fn toml_keys(&mut self, names: &[&str]) -> String {
        let mut text = String::new();
        for name in names {
            text += &[self.pick(&["", "", "  "]), name, self.pick(&[" = ", " = ", "=", ".a = "])].concat();
            text += &(self.inline(2, "") + &self.line_end());
        }
        text
    }

    fn toml(&mut self) -> String {
        let names = self.names(0);
        let (keys, tables) = names.split_at(self.rng.usize(..=names.len()));
        let mut text =
            self.pick(&["", "# top\n", "# top\n\n", "#:schema x\n"]).to_owned() + &self.toml_keys(keys);
        for table in tables {
            for header in
                self.pick(&["[§]", "[§.core]", "[§] [§.core]", "[[§]] [[§]]", "[[§.d]] [§.core]"]).split(' ')
            {
                text += &(header.replace('§', table) + &self.line_end());
                let keys = &NAMES[..self.rng.usize(..=2)];
                text += &self.toml_keys(keys);
            }
        }
        text
    }

    fn yaml_block(&mut self, is_map: bool, levels: usize, indent: &str) -> String {
        let mut text = String::new();
        for name in self.names(usize::from(!indent.is_empty() || !is_map)) {
            text += &if is_map { format!("{indent}{name}:") } else { format!("{indent}-") };
            let inner = format!("{indent}{}", self.pick(&["  ", "    "]));
            text += &match self.rng.usize(..8) {
                0 | 1 if levels > 0 => self.line_end() + &self.yaml_block(true, levels - 1, &inner),
                2 if levels > 0 && is_map => {
                    let indent = self.pick(&[indent, &inner]);
                    self.line_end() + &self.yaml_block(false, levels - 1, indent)
                }
                3 => format!(" {}\n{inner}text\n{inner}# more\n", self.pick(&["|", ">-", "| # c"])),
                4 => self.line_end(),
                _ => format!(" {}{}", self.inline(levels, &inner), self.line_end()),
            };
        }
        text
    }

    fn ini_keys(&mut self, names: &[&str], indent: &str, forms: &[&str]) -> String {
        let mut text = String::new();
        for name in names {
            let form = self.pick(forms).replace('K', &format!("{indent}{name}"));
            text += &(form.replace('V', self.scalar()) + self.pick(&["\n", "\n", "\n\n", "\n; c\n"]));
        }
        text
    }

    fn ini(&mut self) -> String {
        let names = self.names(0);
        let (keys, sections) = names.split_at(self.rng.usize(..=names.len()));
        let mut text = self.pick(&["", "; top\n", "# top\n\n"]).to_owned();
        text += &self.ini_keys(keys, "", &["K=V", "K = V", "K=1 ; c", "K[]=V", "K[]=V\nK[]=V", "K"]);
        for section in sections {
            text += &format!("[{section}]{}", self.line_end());
            let keys = self.names(0);
            text += &if *section == "core" || self.rng.bool() {
                self.ini_keys(&keys, "\t", &["K = V", "K=V # c", "K = V\nK = V", "K"])
            } else {
                self.ini_keys(&keys, "", &["K = V", "K: V", "K =\n    V\n    V", "K = V\n  V"])
            };
        }
        text
    }
}

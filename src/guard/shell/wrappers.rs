//! Sees through programs that run other programs, and follows the built-ins that later commands depend on.

use super::walk::{Streams, Walked, Walker};
use super::{Args, Command, Output, Word, listed, resolve};

pub(in crate::guard) const SHELLS: &str = "sh bash zsh dash ksh ash fish";

struct Wrapper {
    /// The program and its subcommands, with `|` between alternatives.
    phrase: &'static str,
    /// Its options that take a value.
    valued: &'static str,
    /// How many operands come before the wrapped command.
    operands: usize,
    /// Whether it joins the rest and hands it to a shell.
    joins: bool,
}

const fn wrapper(phrase: &'static str, valued: &'static str) -> Wrapper {
    Wrapper { phrase, valued, operands: 0, joins: false }
}

const CONTAINER: &str = "-e --env --env-file -u --user -w --workdir -v --volume -p --publish --name --network --entrypoint --platform -f --file";

const WRAPPERS: &[Wrapper] = &[
    wrapper("builtin|command|nohup|setsid|busybox|unbuffer|chronic|noglob|caffeinate|cross-env", ""),
    wrapper("exec", "-a"),
    wrapper("env", "-u --unset -C --chdir"),
    wrapper("sudo|doas", "-u --user -g --group -h --host -p --prompt -C -D --chdir -R -T -U"),
    wrapper("nice|ionice", "-n -c --adjustment"),
    wrapper("time", "-f --format -o --output"),
    wrapper("stdbuf", "-i -o -e"),
    wrapper("xargs", "-I -n -P -L -d -E -s -a --max-args --max-procs --delimiter"),
    wrapper("npx|pnpx|bunx|uvx", "-p --package --from --with"),
    wrapper("npm|pnpm|yarn|bun exec|dlx|x", "-p --package -F --filter -C --dir -w --workspace"),
    wrapper("uv|poetry|pipenv|pdm|hatch|pipx run", "--with --python -p --project --env-file --extra --group"),
    wrapper("bundle exec", ""),
    wrapper("dotenv|env-cmd", "-e -f -v"),
    wrapper("op|doppler|dotenvx|infisical run", "--env-file -f -p --project -c --config --env"),
    wrapper("ctrl secrets run", "--only --manifest --home"),
    Wrapper { operands: 1, ..wrapper("timeout|gtimeout", "-s --signal -k --kill-after") },
    Wrapper { operands: 1, ..wrapper("flock", "-w --timeout -E") },
    Wrapper { operands: 1, ..wrapper("direnv|aws-vault exec", "") },
    Wrapper { operands: 1, ..wrapper("docker|podman|docker-compose exec|run", CONTAINER) },
    Wrapper { operands: 1, ..wrapper("docker|podman compose exec|run", CONTAINER) },
    Wrapper { operands: 1, ..wrapper("kubectl exec", "-n --namespace -c --container --context") },
    Wrapper { joins: true, ..wrapper("eval", "") },
    Wrapper { joins: true, ..wrapper("watch", "-n --interval") },
    Wrapper { joins: true, operands: 1, ..wrapper("ssh", "-i -p -l -o -F -J -L -R -D -E -b -c -m") },
];

impl Wrapper {
    /// The words after the wrapper's own, if `program` and `args` are a call of it.
    fn inner<'a>(&self, program: &str, mut args: &'a [Word]) -> Option<&'a [Word]> {
        let mut phrase = self.phrase.split(' ');
        phrase.next()?.split('|').find(|name| *name == program)?;
        for choices in phrase {
            let (subcommand, rest) = Args::leading(args, self.valued).1.split_first()?;
            choices.split('|').find(|name| *name == subcommand.text)?;
            args = rest;
        }
        for _ in 0..self.operands {
            args = Args::leading(args, self.valued).1.get(1..)?;
        }
        Some(Args::leading(args, self.valued).1)
    }
}

fn program_name(word: &Word) -> String {
    let file = word.text.rsplit(['/', '\\']).next().unwrap_or_default().to_lowercase();
    // `npx prisma@latest`
    file.split('@').next().unwrap_or_default().trim_end_matches(".exe").to_owned()
}

fn joined(words: &[Word]) -> Word {
    let mut all = Word::default();
    for word in words {
        all.append(word.clone());
        all.text.push(' ');
    }
    all
}

/// The names that `find` is asked for.
fn sought(args: &[Word]) -> Vec<Word> {
    let is_wanted = |at: usize| {
        let negated = at > 0 && listed("! -not", &args[at - 1].text);
        listed("-name -iname -path", &args[at].text)
            && !negated
            && args.get(at + 2).is_none_or(|next| next.text != "-prune")
    };
    (0..args.len()).filter(|at| is_wanted(*at)).filter_map(|at| args.get(at + 1).cloned()).collect()
}

impl Walker {
    pub(super) fn call(&mut self, words: &[Word], streams: &Streams) -> Walked {
        self.wrapped(words, Vec::new(), streams)
    }

    fn wrapped(&mut self, words: &[Word], mut wrappers: Vec<String>, streams: &Streams) -> Walked {
        let Some((name, args)) = words.split_first() else { return Ok(()) };
        let program = program_name(name);
        if let Some(body) = self.functions.remove(&name.text) {
            // Taken out meanwhile, so that a recursive function is followed once.
            self.bind_arguments(args);
            self.nested(|walker| walker.block(&body.0, body.1.as_ref(), streams))?;
            self.functions.insert(name.text.clone(), body);
            return Ok(());
        }
        let found = WRAPPERS.iter().find_map(|wrapper| Some((wrapper, wrapper.inner(&program, args)?)));
        let Some((wrapper, mut inner)) = found else {
            self.follow(&program, args, streams)?;
            return self.record(program, words, wrappers, streams);
        };
        // `env $(cat .env) cmd` is a common way to load settings.
        let is_setting = |word: &Word| {
            word.assignment().is_some()
                || (program == "env" && (word.text == "-" || !word.channels.is_empty()))
        };
        if !wrapper.joins {
            inner = &inner[inner.iter().take_while(|word| is_setting(word)).count()..];
        }
        let own = &words[..words.len() - inner.len()];
        let options = Args::parse(&own[1..], wrapper.valued);
        if program == "command" && options.has("-v -V") {
            return Ok(());
        }
        let mut inner = inner.to_vec();
        if program == "xargs" {
            self.add_input(&mut inner, options.value("-I"), streams)?;
        } else if inner.is_empty() {
            if program == "ssh" {
                self.shell(&[], streams)?;
            }
            return self.record(program, words, wrappers, streams);
        }
        wrappers.extend(own.iter().map(|word| word.text.clone()));
        if program == "eval" {
            return self.nested(|walker| walker.script(&joined(&inner).text, streams));
        }
        self.subshell(|walker| {
            walker
                .exported
                .extend(own.iter().filter_map(Word::assignment).map(|(name, value)| (name, value.text)));
            if wrapper.joins {
                walker.script(&joined(&inner).text, streams)
            } else {
                walker.wrapped(&inner, wrappers, streams)
            }
        })
    }

    /// Gives a command the words that `xargs` reads.
    fn add_input(&mut self, words: &mut Vec<Word>, placeholder: Option<&str>, streams: &Streams) -> Walked {
        let input = streams.stdin.map(|channel| self.output(channel)).unwrap_or_default();
        if words.is_empty() {
            words.push(Word::literal("echo"));
        }
        match placeholder {
            Some(placeholder) => self.fill(words, placeholder, &input)?,
            None => words.extend(input.split()),
        }
        Ok(())
    }

    fn fill(&mut self, words: &mut [Word], placeholder: &str, value: &Word) -> Walked {
        for word in words.iter_mut().filter(|word| word.text.contains(placeholder)) {
            self.spend(word.text.matches(placeholder).count() * value.text.len())?;
            word.text = word.text.replace(placeholder, &value.text);
            word.append(value.with_text(""));
        }
        Ok(())
    }

    fn bind_arguments(&mut self, args: &[Word]) {
        for (index, arg) in args.iter().take(9).enumerate() {
            self.variables.insert((index + 1).to_string(), arg.clone());
        }
        self.variables.insert("@".to_owned(), joined(args));
    }

    fn follow(&mut self, program: &str, args: &[Word], streams: &Streams) -> Walked {
        match program {
            "cd" | "pushd" => {
                let target = Args::parse(args, "").operands.first().copied().or(self.variables.get("HOME"));
                self.dir = resolve(&self.dir, target.map_or("", |word| &word.text));
            }
            "export" | "declare" | "typeset" | "local" | "readonly" => {
                let export = program == "export" || Args::parse(args, "").has("-x");
                for arg in args {
                    if export && let Some(value) = self.variables.get(&arg.text) {
                        self.exported.push((arg.text.clone(), value.text.clone()));
                    }
                    self.assign(arg, export);
                }
            }
            "read" | "mapfile" | "readarray" => {
                let line = streams.stdin.map(|channel| self.output(channel)).unwrap_or_default();
                let options = Args::parse(args, "-p -d -n -N -u");
                let is_split_at_equals =
                    self.exported.last().is_some_and(|(name, value)| name == "IFS" && value == "=");
                for (index, name) in options.texts().enumerate() {
                    self.spend(line.text.len())?;
                    let is_key = is_split_at_equals && index == 0 && options.operands.len() > 1;
                    self.variables
                        .insert(name.to_owned(), if is_key { Word::literal("name") } else { line.clone() });
                }
            }
            "find" => self.find(args, streams)?,
            "su" => self.shell(
                &args[args.iter().position(|arg| arg.text == "-c").unwrap_or(args.len())..],
                streams,
            )?,
            _ if listed(SHELLS, program) => self.shell(args, streams)?,
            _ => {}
        }
        Ok(())
    }

    fn find(&mut self, args: &[Word], streams: &Streams) -> Walked {
        let mut sections = args.split(|arg| listed("-exec -execdir -ok", &arg.text));
        let mut names = sought(sections.next().unwrap_or_default());
        if names.is_empty() {
            names.push(Word::literal("file"));
        }
        for section in sections {
            for name in &names {
                let mut words: Vec<Word> =
                    section.iter().take_while(|word| !listed("; +", &word.text)).cloned().collect();
                self.fill(&mut words, "{}", name)?;
                self.subshell(|walker| walker.call(&words, streams))?;
            }
        }
        Ok(())
    }

    fn shell(&mut self, args: &[Word], streams: &Streams) -> Walked {
        let (options, operands) = Args::leading(args, "-o -O --rcfile");
        let script = match operands.first() {
            _ if options.has("-n") => None,
            Some(script) if options.has("-c") => {
                self.bind_arguments(operands.get(2..).unwrap_or_default());
                Some(script.text.clone())
            }
            Some(_) if !options.has("-s") => None,
            _ => streams.stdin.and_then(|channel| self.channels[channel].clone()),
        };
        script.map_or(Ok(()), |script| self.subshell(|walker| walker.script(&script, streams)))
    }

    fn record(
        &mut self,
        program: String,
        words: &[Word],
        wrappers: Vec<String>,
        streams: &Streams,
    ) -> Walked {
        let args = &words[1..];
        let settings: usize = self.exported.iter().map(|(name, value)| name.len() + value.len() + 16).sum();
        self.spend(
            settings + self.dir.as_str().len() + args.iter().map(|arg| arg.text.len()).sum::<usize>(),
        )?;
        if let Output::Channel(channel) = streams.stdout
            && let Some(text) = self.foreseen_output(&program, args, streams)
        {
            self.spend(text.len())?;
            *self.channels[channel].get_or_insert_default() += &(text + "\n");
        }
        self.commands.push(Command {
            program,
            program_from: words[0].channels.clone(),
            args: args.to_vec(),
            wrappers,
            env: self.exported.clone(),
            dir: self.dir.clone(),
            stdin: streams.stdin,
            stdout: streams.stdout.clone(),
        });
        Ok(())
    }

    /// What a command prints, where its arguments tell: a script for `| sh`, or file names for `xargs`.
    fn foreseen_output(&self, program: &str, args: &[Word], streams: &Streams) -> Option<String> {
        let words = match program {
            "echo" | "printf" | "which" | "ls" | "realpath" => Args::leading(args, "").1.to_vec(),
            "find" => sought(args),
            "cat" if args.is_empty() => return self.channels[streams.stdin?].clone(),
            _ => return None,
        };
        (!words.is_empty()).then(|| joined(&words).text.replace("\\n", "\n"))
    }
}

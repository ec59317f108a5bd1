//! Sees through programs that run other programs, and follows the built-ins that later commands depend on.

use super::find::found;
use super::walk::{Streams, Walked, Walker};
use super::{Args, Command, Output, Remote, Word, listed, resolve};
use crate::engine::guard_rules::{Effect, Row};

pub(in crate::hooks) const SHELLS: &str = "sh bash zsh dash ksh ash fish";

const GIT_VALUED: &str = "-C -c --git-dir --work-tree --namespace";
/// `pnpm php artisan` is as far as launchers go.
const MOST_LAUNCHERS: usize = 3;

/// The words after the wrapper's own, if `program` and `args` are a call of it.
fn unwrapped<'a>(wrapper: &Row, program: &str, mut args: &'a [Word]) -> Option<&'a [Word]> {
    let valued = wrapper.clause("valued");
    let mut phrase = wrapper.command.split_ascii_whitespace();
    phrase.next()?.split('|').find(|name| *name == program)?;
    for choices in phrase {
        let (subcommand, rest) = Args::leading(args, valued).1.split_first()?;
        choices.split('|').find(|name| *name == subcommand.text)?;
        args = rest;
    }
    for _ in 0..wrapper.clause("skips").parse().unwrap_or(0_u32) {
        args = Args::leading(args, valued).1.get(1..)?;
    }
    Some(Args::leading(args, valued).1)
}

/// Whether these options of `set` or of a shell switch tracing on or off.
fn tracing(args: &[Word]) -> Option<bool> {
    let mut sign = None;
    let switches = args.iter().filter_map(|arg| {
        let letters = arg.text.strip_prefix(['-', '+']).filter(|letters| !letters.starts_with('-'));
        sign = letters.map(|_| arg.text.starts_with('-')).or(sign);
        sign.filter(|_| letters.map_or(arg.text == "xtrace", |letters| letters.contains('x')))
    });
    switches.last()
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

impl Walker<'_> {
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
        let mut known = self.rules.about(&program).filter(|row| row.effect == Effect::Wraps);
        let Some((wrapper, mut inner)) = known.find_map(|row| Some((row, unwrapped(row, &program, args)?)))
        else {
            self.follow(&program, args, streams)?;
            return self.record(program, words, wrappers, streams);
        };
        let joins = wrapper.is("joins");
        // `env $(cat .env) cmd` is a common way to load settings.
        let is_setting = |word: &Word| {
            word.assignment().is_some()
                || (program == "env" && (word.text == "-" || !word.channels.is_empty()))
        };
        if !joins {
            inner = &inner[inner.iter().take_while(|word| is_setting(word)).count()..];
        }
        let own = &words[..words.len() - inner.len()];
        let options = Args::parse(&own[1..], wrapper.clause("valued"));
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
            if wrapper.is("hands-secrets") {
                let names = options.values("--only --env").flat_map(|names| names.split(','));
                walker.handed.extend(names.map(|name| name.trim().to_owned()));
            }
            if wrapper.is("remote") {
                walker.remote = Some(Remote { way: joined(own).text, is_hosted: wrapper.is("hosted") });
            }
            if joins {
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
            "set" => self.is_traced = tracing(args).unwrap_or(self.is_traced),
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
        let names = found(sections.next().unwrap_or_default());
        if args.iter().any(|arg| arg.text == "-delete") {
            self.call(&[&["rm", "-r", "--"].map(Word::literal)[..], &names].concat(), streams)?;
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
        let Some(script) = script else { return Ok(()) };
        self.subshell(|walker| {
            walker.is_traced = tracing(&args[..args.len() - operands.len()]).unwrap_or(false);
            walker.script(&script, streams)
        })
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
        let input = streams.stdin.and_then(|channel| self.channels[channel].clone());
        let way = self.remote.as_ref().map_or(0, |remote| remote.way.len());
        self.spend(
            settings
                + way
                + self.handed.iter().map(|name| name.len() + 16).sum::<usize>()
                + input.as_ref().map_or(0, |text| text.len() / 8)
                + self.dir.as_str().len()
                + args.iter().map(|arg| arg.text.len()).sum::<usize>(),
        )?;
        if let Output::Channel(channel) = streams.stdout
            && let Some(text) = self.foreseen_output(&program, args, streams)
        {
            self.spend(text.len())?;
            *self.channels[channel].get_or_insert_default() += &(text + "\n");
        }
        let mut command = Command {
            program,
            program_from: words[0].channels.clone(),
            args: args.to_vec(),
            wrappers,
            env: self.exported.clone(),
            dir: self.dir.clone(),
            stdin: streams.stdin,
            input,
            stdout: streams.stdout.clone(),
            appends: streams.appends,
            is_traced: self.is_traced,
            remote: self.remote.clone(),
            handed: self.handed.clone(),
            launched: None,
        };
        if command.program == "git" {
            let (options, rest) = Args::leading(args, GIT_VALUED);
            command.dir = options.values("-C").fold(command.dir, |dir, next| resolve(&dir, next));
            let settings = options.values("-c").filter_map(|setting| setting.split_once('='));
            command.env.extend(settings.map(|(name, value)| (name.to_owned(), value.to_owned())));
            command.args = rest.to_vec();
        }
        let tools = std::iter::successors(command.launch(self.rules), |tool| tool.launch(self.rules));
        for tool in tools.take(MOST_LAUNCHERS).collect::<Vec<_>>().into_iter().rev() {
            command.launched = Some(Box::new(Command { launched: command.launched.take(), ..tool }));
        }
        self.commands.push(command);
        Ok(())
    }

    /// What a command prints, where its arguments tell: a script for `| sh`, or file names for `xargs`.
    fn foreseen_output(&self, program: &str, args: &[Word], streams: &Streams) -> Option<String> {
        let words = match program {
            "ls" if Args::leading(args, "").1.is_empty() => return Some("*".to_owned()),
            "pwd" => return Some(self.dir.to_string()),
            "git" if args.iter().any(|arg| arg.text == "--show-toplevel") => {
                return crate::base::git::root_of(&self.dir).map(ToString::to_string);
            }
            "echo" | "printf" | "which" | "ls" | "realpath" => Args::leading(args, "").1.to_vec(),
            "find" => found(args),
            "cat" if args.is_empty() => return self.channels[streams.stdin?].clone(),
            _ => return None,
        };
        (!words.is_empty()).then(|| joined(&words).text.replace("\\n", "\n"))
    }
}

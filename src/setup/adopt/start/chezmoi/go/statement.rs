//! Texts, blocks and assignments.

use std::collections::HashSet;

use super::expression::{Converter, Expression, Shape};
use super::parse::{Action, Piece, Pipeline, pieces};
use super::{Converted, literal};
use crate::engine::manifest::variables::TEMPLATE_ENDING;
use crate::engine::resource::template::compiles;

/// What a partial calls the value that it is given.
const GIVEN: &str = "_given";

/// An `if`, `with` or `range` that is open.
struct Block {
    /// The statements that close it.
    ends: Vec<&'static str>,
    dot: Expression,
    /// How many variables were in scope before it, and after its first line.
    variables: [usize; 2],
}

/// The variables that are assigned to, and those among them for which that happens inside a loop.
fn assigned<'t>(pieces: &[Piece<'t>]) -> [HashSet<&'t str>; 2] {
    let ([mut all, mut in_loop], mut open) = ([HashSet::new(), HashSet::new()], Vec::new());
    for piece in pieces {
        let Piece::Tag { action, .. } = piece else { continue };
        match action {
            Action::If(_) | Action::With(_) | Action::Range(_) => {
                open.push(matches!(action, Action::Range(_)))
            }
            Action::End => drop(open.pop()),
            Action::Value(pipeline) if !pipeline.declares => {
                all.extend(&pipeline.variables);
                in_loop.extend(pipeline.variables.iter().filter(|_| open.contains(&true)));
            }
            _ => {}
        }
    }
    [all, in_loop]
}

impl Converter<'_, '_> {
    pub(super) fn template(&mut self, text: &str) -> Converted<String> {
        let pieces = pieces(text)?;
        let (mut jinja, mut open, assigned) = (String::new(), Vec::new(), assigned(&pieces));
        for (at, piece) in pieces.iter().enumerate() {
            let (trims, action) = match piece {
                Piece::Text(text) => {
                    jinja += &escaped(text, &pieces[at.saturating_sub(1)], pieces.get(at + 1))?;
                    continue;
                }
                Piece::Tag { trims, action } => (trims.map(|trims| if trims { "-" } else { "" }), action),
            };
            let mut tags = Vec::new();
            match action {
                Action::Comment(text) => tags.push(('#', text.trim().replace("#}", "# }"))),
                Action::Value(pipeline) if pipeline.variables.is_empty() => {
                    let value = self.pipeline(pipeline)?;
                    self.note_key(&value, &pieces[at - 1], &pieces[at + 1]);
                    // A template that is only printed needs no variable for its text.
                    if self.before.first() == Some(&format!("set {}", value.text)) {
                        self.before.remove(0);
                        self.before.pop();
                    } else {
                        tags.push((
                            '{',
                            if value.printed()? == value.test() {
                                value.text
                            } else {
                                value.inner()? + " | go_text"
                            },
                        ));
                    }
                }
                _ => self.statement(action, &mut open, &assigned)?,
            }
            tags.splice(..0, self.before.drain(..).map(|statement| ('%', statement)));
            for (number, (sign, text)) in tags.iter().enumerate() {
                let first = if number == 0 { trims[0] } else { "" };
                let last = if number + 1 == tags.len() { trims[1] } else { "" };
                jinja +=
                    &format!("{{{sign}{first} {text} {last}{}}}", if *sign == '{' { '}' } else { *sign });
            }
        }
        if open.is_empty() && compiles(&jinja) {
            Ok(jinja)
        } else {
            Err("syntax that ctrl cannot read".to_owned())
        }
    }

    /// Adds the action's statements to those that come before the tag.
    fn statement(
        &mut self,
        action: &Action,
        open: &mut Vec<Block>,
        assigned: &[HashSet<&str>; 2],
    ) -> Converted<()> {
        let unopened = || "an `else` or `end` that closes nothing".to_owned();
        let mut block =
            Block { ends: vec!["endif"], dot: self.dot.clone(), variables: [self.variables.len(); 2] };
        match action {
            Action::Value(pipeline) => return self.assign(pipeline, assigned).map(drop),
            Action::If(pipeline) => {
                let test = self.test(pipeline, assigned)?;
                self.before.push(format!("if {test}"));
            }
            Action::With(pipeline) => {
                let value = self.assign(pipeline, assigned)?;
                let name = self.fresh_name("with");
                if matches!(value.shape, Shape::Facts(_) | Shape::Root) {
                    self.before.push("if true".to_owned());
                    self.dot = value;
                } else {
                    self.before.extend([format!("set {name} = {}", value.inner()?), format!("if {name}")]);
                    self.dot = Expression::new(name, value.shape);
                }
            }
            Action::Range(pipeline) => {
                self.open_loop(pipeline, &assigned[0])?;
                block.ends = vec!["endfor"];
            }
            Action::Else | Action::ElseIf(_) => {
                let block = open.last_mut().ok_or_else(unopened)?;
                self.dot = block.dot.clone();
                self.variables.truncate(block.variables[1]);
                let Action::ElseIf(pipeline) = action else {
                    self.before.push("else".to_owned());
                    return Ok(());
                };
                let test = self.test(pipeline, assigned)?;
                block.variables[1] = self.variables.len();
                if self.before.is_empty() {
                    self.before.push(format!("elif {test}"));
                } else {
                    self.before.insert(0, "else".to_owned());
                    self.before.push(format!("if {test}"));
                    block.ends.insert(0, "endif");
                }
                return Ok(());
            }
            Action::End => {
                let block = open.pop().ok_or_else(unopened)?;
                self.variables.truncate(block.variables[0]);
                self.dot = block.dot;
                self.before.extend(block.ends.into_iter().map(str::to_owned));
                return Ok(());
            }
            Action::Other { word, .. } => return Err(format!("`{word}`")),
            Action::Comment(_) => return Ok(()),
        }
        block.variables[1] = self.variables.len();
        open.push(block);
        Ok(())
    }

    fn test(&mut self, pipeline: &Pipeline, assigned: &[HashSet<&str>; 2]) -> Converted<String> {
        let value = self.assign(pipeline, assigned)?;
        if value.shape == Shape::Test { Ok(value.text) } else { value.inner().map(|_| value.text) }
    }

    fn open_loop(&mut self, pipeline: &Pipeline, assigned: &HashSet<&str>) -> Converted<()> {
        let over = self.pipeline(pipeline)?;
        let is_assigned = pipeline.variables.iter().any(|name| !pipeline.declares || assigned.contains(name));
        if over.shape == Shape::Root || is_assigned {
            return Err("a `range` over `.`, or one whose variable is assigned to".to_owned());
        }
        let mut names: Vec<_> = pipeline.variables.iter().map(|name| self.fresh_name(name)).collect();
        let values = names.iter().map(|name| Expression::new(name, Shape::Unknown));
        self.variables.extend(pipeline.variables.iter().map(|name| (*name).to_owned()).zip(values));
        let item = names.pop().unwrap_or_else(|| self.fresh_name("item"));
        self.before.push(match names.pop() {
            None if over.shape == Shape::List => format!("for {item} in {}", over.inner()?),
            key => format!("for {}, {item} in {} | go_range", key.as_deref().unwrap_or("_"), over.inner()?),
        });
        self.dot = Expression::new(item, Shape::Unknown);
        Ok(())
    }

    /// The pipeline's value, which its variable is set to if it has one.
    fn assign(
        &mut self,
        pipeline: &Pipeline,
        [assigned, in_loop]: &[HashSet<&str>; 2],
    ) -> Converted<Expression> {
        let value = self.pipeline(pipeline)?;
        let [name] = pipeline.variables[..] else { return Ok(value) };
        self.note_variable(&value, name);
        if !pipeline.declares {
            let known = self.variables.iter_mut().rfind(|(known, _)| known == name);
            let (_, variable) = known.ok_or_else(|| format!("the variable `{name}`"))?;
            variable.answer = value.answer.or(variable.answer);
            self.before.push(format!("set {} = {}", variable.text, value.inner()?));
            return Ok(variable.clone());
        }
        let own = self.fresh_name(name);
        let variable = if matches!(value.shape, Shape::Facts(_) | Shape::Root) && !assigned.contains(name) {
            self.before.push(format!("set {own} = none"));
            value
        } else if in_loop.contains(name) {
            // Jinja forgets a plain `set` at the end of each turn of a loop.
            self.before.push(format!("set {own} = namespace(value={})", value.inner()?));
            Expression::new(own + ".value", Shape::Unknown)
        } else {
            self.before.push(format!(
                "set {own} = {}",
                if value.shape == Shape::Test {
                    value.text.clone()
                } else {
                    value.inner().map(|_| value.text.clone())?
                }
            ));
            let shape = if assigned.contains(name) && value.shape != Shape::Test {
                Shape::Unknown
            } else {
                value.shape
            };
            Expression { answer: value.answer, ..Expression::new(own, shape) }
        };
        self.variables.push((name.to_owned(), variable.clone()));
        Ok(variable)
    }

    /// A name that no other variable has, since a block of Go's hides the outer ones and Jinja's does not.
    pub(super) fn fresh_name(&mut self, wanted: &str) -> String {
        let wanted: String = wanted.chars().filter(|c| c.is_ascii_alphanumeric() || *c == '_').collect();
        let mut names =
            (1..).map(|number| if number == 1 { format!("_{wanted}") } else { format!("_{wanted}{number}") });
        names.find(|name| name != GIVEN && name != "_" && self.names.insert(name.clone())).unwrap_or_default()
    }

    /// The statements that print another template, which is converted on the way.
    pub(super) fn include(&mut self, name: &str, dot: Option<&Expression>) -> Converted<Vec<String>> {
        let given = dot.map_or(Ok(Some("none".to_owned())), |dot| {
            (dot.shape != Shape::Root).then(|| dot.inner()).transpose()
        })?;
        let (folder, kind) = (self.library.folder, if given.is_some() { ".given" } else { "" });
        let path = format!("{folder}/partials/{}{kind}{TEMPLATE_ENDING}", super::super::visible(name));
        if !self.library.partials.contains_key(&path) {
            if self.library.open.contains(&path) {
                return Err(format!("the template {name:?}, which includes itself"));
            }
            let text = self.library.partial_text(name)?;
            let dot =
                if given.is_some() { Expression::new(GIVEN, Shape::Unknown) } else { Expression::root() };
            self.library.open.push(path.clone());
            let converted = Converter::with_dot(self.library, dot).template(&text);
            self.library.open.pop();
            self.library
                .partials
                .insert(path.clone(), converted.map_err(|what| format!("{what}, in {name}"))?);
        }
        let include = format!("include {}", literal(&format!("@root/{path}")));
        // Without `with`, its variables would replace those of this template.
        let has_variables = self.library.partials.get(&path).is_some_and(|text| text.contains(" set "));
        Ok(match given.or_else(|| has_variables.then(|| "none".to_owned())) {
            Some(given) => vec![format!("with {GIVEN} = {given}"), include, "endwith".to_owned()],
            None => vec![include],
        })
    }
}

/// A text in which nothing looks like a tag.
fn escaped(text: &str, before: &Piece, after: Option<&Piece>) -> Converted<String> {
    // Jinja takes away any kind of space, and Go only four.
    let is_other_space = |c: char| c.is_whitespace();
    let bare = text.trim_matches([' ', '\t', '\r', '\n']);
    if (matches!(before, Piece::Tag { trims: [_, true], .. }) && bare.starts_with(is_other_space))
        || (matches!(after, Some(Piece::Tag { trims: [true, _], .. })) && bare.ends_with(is_other_space))
    {
        return Err("an unusual space beside a tag".to_owned());
    }
    Ok(text.replace("{%", "{{ \"{%\" }}").replace("{#", "{{ \"{#\" }}"))
}

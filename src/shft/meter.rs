//! Follows an agent's output: its turns, its cost and its last words.

use serde_json::Value;

use super::agent::Agent;

pub(super) const NO_MORE_TASKS: &str = "<promise>NO MORE TASKS</promise>";
const MOST_KEPT_BYTES: usize = 8 << 10;

#[derive(Default)]
pub(super) struct Meter {
    pub turns: Option<u64>,
    /// In US dollars.
    pub cost: Option<f64>,
    /// What it has said since its last turn began. What its tools printed is no part of this.
    pub last_words: String,
}

impl Meter {
    pub fn read(&mut self, agent: &Agent, line: &str) {
        if agent.last("event").is_none() && !line.trim().is_empty() {
            self.last_words = line.to_owned();
        }
        let event: Value = serde_json::from_str(line).unwrap_or_default();
        let holds = |condition: &str| {
            condition
                .split_once('=')
                .is_some_and(|(at, wanted)| event.pointer(at).is_some_and(|found| found == wanted))
        };
        for rule in agent
            .all("event")
            .filter(|rule| event["type"] == rule.arg(0) && rule.text("if").is_none_or(holds))
        {
            let value = |name| event.pointer(rule.text(name)?);
            if rule.flag("turn") {
                *self.turns.get_or_insert(0) += 1;
                self.last_words.clear();
            }
            self.turns = value("turns").and_then(Value::as_u64).or(self.turns);
            if let Some(cost) = value("cost").and_then(Value::as_f64) {
                *self.cost.get_or_insert(0.0) += cost;
            }
            self.last_words += value("text").and_then(Value::as_str).unwrap_or_default();
        }
        let excess = self.last_words.len().saturating_sub(MOST_KEPT_BYTES);
        self.last_words.drain(..self.last_words.ceil_char_boundary(excess));
    }

    pub fn asks_to_stop(&self) -> bool {
        self.last_words.contains(NO_MORE_TASKS)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn after(agent: &Agent, lines: &[Value]) -> Meter {
        let mut meter = Meter::default();
        lines.iter().for_each(|line| meter.read(agent, &line.to_string()));
        meter
    }

    #[test]
    fn only_the_last_words_of_the_agent_can_stop_the_loop() {
        let gemini =
            Agent::named("gemini", crate::clients::embedded::client("gemini").as_deref(), Vec::new())
                .unwrap();
        let said = |role, text| json!({"type": "message", "role": role, "content": text});
        let (start, end) = NO_MORE_TASKS.split_at(12);
        assert!(after(&gemini, &[said("assistant", start), said("assistant", end)]).asks_to_stop());
        assert!(!after(&gemini, &[said("user", NO_MORE_TASKS)]).asks_to_stop());
        assert!(
            !after(&gemini, &[said("assistant", NO_MORE_TASKS), json!({"type": "tool_use"})]).asks_to_stop()
        );
    }

    #[test]
    fn steps_add_up() {
        let step = [json!({"type": "step_start"}), json!({"type": "step_finish", "part": {"cost": 0.25}})];
        let meter = after(
            &Agent::named("opencode", crate::clients::embedded::client("opencode").as_deref(), Vec::new())
                .unwrap(),
            &[step.clone(), step].concat(),
        );
        assert_eq!((meter.turns, meter.cost), (Some(2), Some(0.5)));
    }
}

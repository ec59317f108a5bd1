use super::*;

struct Home(tempfile::TempDir);

impl Home {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn on_day(&self, day: u64) -> Mailbox {
        let now = std::time::UNIX_EPOCH + std::time::Duration::from_hours(24 * (20_000 + day));
        Mailbox::open(&Machine::new(self.0.path(), self.0.path(), [], now).unwrap()).unwrap()
    }
}

fn shop(customer: Option<&str>) -> Project {
    Project { root: "/shop".into(), key: "/shop".into(), customer: customer.map(str::to_owned) }
}

fn leave(mailbox: &Mailbox, to: To, text: &str) -> i64 {
    mailbox
        .leave(&to, &Message { kind: Kind::Agent, sender: "a test", author: Some("author"), text })
        .unwrap()
}

fn take_in(mailbox: &Mailbox, conversation: &str, project: &Project) -> Vec<String> {
    let text = mailbox.take(&Reader { conversation, client: "acme", project }).unwrap();
    text.lines().filter_map(|line| line.strip_prefix("> ")).map(str::to_owned).collect()
}

fn take(mailbox: &Mailbox, conversation: &str) -> Vec<String> {
    take_in(mailbox, conversation, &shop(None))
}

#[test]
fn parallel_hooks_get_each_message_once() {
    let home = Home::new();
    let mut taken: Vec<String> = std::thread::scope(|scope| {
        let work = |number: usize| {
            let mailbox = home.on_day(0);
            leave(&mailbox, To::Conversation("a".into()), &number.to_string());
            take(&mailbox, "a")
        };
        let threads: Vec<_> = (0..8).map(|number| scope.spawn(move || work(number))).collect();
        threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect()
    });
    taken.sort();
    assert_eq!(taken, ["0", "1", "2", "3", "4", "5", "6", "7"]);
}

#[test]
fn a_projects_message_reaches_each_conversation_but_its_author_and_latecomers() {
    let home = Home::new();
    take(&home.on_day(0), "idle");
    let id = leave(&home.on_day(0), To::All(shop(None)), "news");
    assert!(home.on_day(0).receipts(id).unwrap().is_empty());
    for (day, conversation, wanted) in
        [(0, "author", 0), (0, "a", 1), (0, "a", 0), (0, "b", 1), (3, "idle", 1), (3, "late", 0)]
    {
        assert_eq!(take(&home.on_day(day), conversation).len(), wanted, "{conversation}");
    }
    assert_eq!(home.on_day(3).receipts(id).unwrap().len(), 3);
}

#[test]
fn a_message_that_nobody_got_waits_for_a_month() {
    let home = Home::new();
    leave(&home.on_day(0), To::All(shop(None)), "stale");
    leave(&home.on_day(20), To::All(shop(None)), "kept");
    assert_eq!(take(&home.on_day(31), "a"), ["kept"]);
}

#[test]
fn a_message_for_the_first_reaches_one_conversation_of_its_customer() {
    let home = Home::new();
    let mailbox = home.on_day(0);
    leave(&mailbox, To::First(shop(Some("acme"))), "note");
    let readers = [("a", Some("zeta")), ("b", None), ("c", Some("acme")), ("d", Some("acme"))];
    assert_eq!(readers.map(|(id, customer)| take_in(&mailbox, id, &shop(customer)).len()), [0, 0, 1, 0]);
}

#[test]
fn what_does_not_fit_comes_with_the_next_hook() {
    let home = Home::new();
    let mailbox = home.on_day(0);
    let texts = ["x".repeat(5000), "y".repeat(5000), "z".to_owned()];
    for text in &texts {
        leave(&mailbox, To::Conversation("a".into()), text);
    }
    assert_eq!(take(&mailbox, "a"), texts[..1]);
    assert_eq!(take(&mailbox, "a"), texts[1..]);
}

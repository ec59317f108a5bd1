//! Headless Chromium, driven through ChromeDriver.

use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::support::Sandbox;
use crate::support::served::Served;

const PATIENCE: Duration = Duration::from_secs(90);
/// These keep Chromium to loopback.
const FLAGS: &str = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
    --disable-component-update --disable-sync --disable-dev-shm-usage --no-proxy-server";
const NO_NAMES: &str = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1";

pub struct Browser {
    driver: Child,
    agent: ureq::Agent,
    session: String,
}

impl Browser {
    pub fn start(sandbox: &Sandbox) -> Self {
        let find = |name| which::which(name).unwrap_or_else(|_| panic!("{name} is not on PATH"));
        let mut driver =
            sandbox.command(find("chromedriver")).arg("--port=0").stdout(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(driver.stdout.as_mut().unwrap()).lines().map(Result::unwrap);
        let port = lines
            .find_map(|line| Some(line.split_once("successfully on port ")?.1.replace('.', "")))
            .unwrap();
        let agent = ureq::Agent::config_builder().proxy(None).http_status_as_error(false).build().new_agent();
        let mut browser = Self { driver, agent, session: format!("http://127.0.0.1:{port}/session") };
        // Chromium does not start as root with its sandbox on.
        let as_root = rustix::process::geteuid().is_root().then_some("--no-sandbox");
        let flags: Vec<_> = FLAGS.split_whitespace().chain([NO_NAMES]).chain(as_root).collect();
        let options = json!({"goog:chromeOptions": {"binary": find("chromium"), "args": flags}});
        let started = browser.call("", json!({"capabilities": {"alwaysMatch": options}}));
        browser.session += &format!("/{}", started["sessionId"].as_str().unwrap());
        browser
    }

    #[track_caller]
    pub fn call(&self, route: &str, body: Value) -> Value {
        let mut response = self.agent.post(format!("{}{route}", self.session)).send_json(body).unwrap();
        let mut answer: Value = response.body_mut().read_json().unwrap();
        assert_eq!(response.status(), 200, "{route}: {answer}");
        answer["value"].take()
    }

    pub fn visit(&self, url: &str) {
        self.call("/url", json!({"url": url}));
    }

    #[track_caller]
    pub fn evaluate(&self, expression: &str) -> Value {
        self.call("/execute/sync", json!({"script": format!("return {expression}"), "args": []}))
    }

    pub fn press(&self, key: &str) {
        let strokes = ["keyDown", "keyUp"].map(|stroke| json!({"type": stroke, "value": key}));
        self.call("/actions", json!({"actions": [{"type": "key", "id": "keyboard", "actions": strokes}]}));
    }

    /// Waits until the first element that matches holds the words.
    #[track_caller]
    pub fn sees(&self, selector: &str, words: &str) {
        let holds =
            format!("document.querySelector({})?.textContent.includes({})", json!(selector), json!(words));
        let (start, page) = (Instant::now(), "document.body.innerText");
        while self.evaluate(&holds) != true {
            assert!(start.elapsed() < PATIENCE, "no {words:?} in {selector}: {}", self.evaluate(page));
            std::thread::sleep(Duration::from_millis(50));
        }
    }

    /// The text of each element that matches and is shown.
    pub fn texts(&self, selector: &str) -> Value {
        let all = format!("[...document.querySelectorAll({})]", json!(selector));
        self.evaluate(&format!(
            "{all}.filter((each) => each.checkVisibility()).map((each) => each.textContent)"
        ))
    }

    #[track_caller]
    fn act_on(&self, selector: &str, action: &str, body: Value) {
        let found = self.call("/element", json!({"using": "css selector", "value": selector}));
        let id = found.as_object().unwrap().values().next().unwrap().as_str().unwrap();
        self.call(&format!("/element/{id}/{action}"), body);
    }

    #[track_caller]
    pub fn click(&self, selector: &str) {
        self.act_on(selector, "click", json!({}));
    }

    #[track_caller]
    pub fn types(&self, selector: &str, text: &str) {
        self.act_on(selector, "value", json!({"text": text}));
    }

    pub fn narrow_to_a_phone(&self) {
        let phone = json!({"width": 360, "height": 740, "deviceScaleFactor": 1, "mobile": false});
        self.call("/goog/cdp/execute", json!({"cmd": "Emulation.setDeviceMetricsOverride", "params": phone}));
    }

    /// Starts one, and opens a view such as `project=shop`.
    pub fn showing(sandbox: &Sandbox, hud: &Served, view: &str) -> Self {
        let browser = Self::start(sandbox);
        browser.visit(&format!("http://127.0.0.1:{}/#token={}&{view}", hud.port, hud.token));
        browser
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        let _ = self.agent.delete(&self.session).call();
        let _ = self.driver.kill();
        let _ = self.driver.wait();
    }
}

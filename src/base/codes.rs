//! The code of every diagnostic. Scripts match on these, so none may change. `docs/diagnostics.md` explains each.

pub(crate) const ENCODING: &str = "ctrl::encoding";
pub(crate) const EXEC: &str = "ctrl::exec";
pub(crate) const GIT: &str = "ctrl::git";
pub(crate) const INTERRUPTED: &str = "ctrl::interrupted";
pub(crate) const IO: &str = "ctrl::io";
pub(crate) const LIMIT: &str = "ctrl::limit";
pub(crate) const USAGE: &str = "ctrl::usage";

pub(crate) const ADOPT_ABSOLUTE: &str = "ctrl::adopt::absolute";
pub(crate) const ADOPT_LEFT: &str = "ctrl::adopt::left";
pub(crate) const ADOPT_LINK: &str = "ctrl::adopt::link";
pub(crate) const ADOPT_LESS: &str = "ctrl::adopt::less";
pub(crate) const ADOPT_MANAGED: &str = "ctrl::adopt::managed";
pub(crate) const ADOPT_NOTHING: &str = "ctrl::adopt::nothing";
pub(crate) const ADOPT_PATH: &str = "ctrl::adopt::path";
pub(crate) const ADOPT_SECRET: &str = "ctrl::adopt::secret";
pub(crate) const ADOPT_PLUGIN: &str = "ctrl::adopt::plugin";
pub(crate) const ADOPT_STRAY: &str = "ctrl::adopt::stray";
pub(crate) const ADOPT_UNDONE: &str = "ctrl::adopt::undone";
pub(crate) const ADOPT_UNPARSABLE: &str = "ctrl::adopt::unparsable";

pub(crate) const APPLY_CANCELLED: &str = "ctrl::apply::cancelled";
pub(crate) const APPLY_INTERRUPTED: &str = "ctrl::apply::interrupted";
pub(crate) const APPLY_LOCKED: &str = "ctrl::apply::locked";
pub(crate) const APPLY_RACE: &str = "ctrl::apply::race";
pub(crate) const APPLY_RECOVERED: &str = "ctrl::apply::recovered";
pub(crate) const APPLY_UNSET: &str = "ctrl::apply::unset";
pub(crate) const APPLY_WRITE: &str = "ctrl::apply::write";

pub(crate) const ATTEST_CONFLICT: &str = "ctrl::attest::conflict";
pub(crate) const ATTEST_DIRTY: &str = "ctrl::attest::dirty";
pub(crate) const ATTEST_DRAFT: &str = "ctrl::attest::draft";
pub(crate) const ATTEST_GOVERNED: &str = "ctrl::attest::governed";
pub(crate) const ATTEST_HARD_FAIL: &str = "ctrl::attest::hard_fail";
pub(crate) const ATTEST_HEAD_MOVED: &str = "ctrl::attest::head_moved";
pub(crate) const ATTEST_INIT: &str = "ctrl::attest::init";
pub(crate) const ATTEST_NOT_RUN: &str = "ctrl::attest::not_run";
pub(crate) const ATTEST_NOTHING_RAN: &str = "ctrl::attest::nothing_ran";
pub(crate) const ATTEST_TOOLCHAIN: &str = "ctrl::attest::toolchain";

pub(crate) const AUDIT_CREDENTIALS: &str = "ctrl::audit::credentials";
pub(crate) const AUDIT_HIDDEN: &str = "ctrl::audit::hidden";
pub(crate) const AUDIT_OVERRIDE: &str = "ctrl::audit::override";
pub(crate) const AUDIT_UNICODE: &str = "ctrl::audit::unicode";
pub(crate) const AUDIT_UNREAD: &str = "ctrl::audit::unread";

pub(crate) const BOOTSTRAP_ADOPT: &str = "ctrl::bootstrap::adopt";
pub(crate) const BOOTSTRAP_BRANCH: &str = "ctrl::bootstrap::branch";
pub(crate) const BOOTSTRAP_NO_CLIENT: &str = "ctrl::bootstrap::no_client";
pub(crate) const BOOTSTRAP_OCCUPIED: &str = "ctrl::bootstrap::occupied";
pub(crate) const BOOTSTRAP_OVERLAY: &str = "ctrl::bootstrap::overlay";
pub(crate) const BOOTSTRAP_SUBMODULE: &str = "ctrl::bootstrap::submodule";
pub(crate) const BOOTSTRAP_UNANSWERED: &str = "ctrl::bootstrap::unanswered";
pub(crate) const BOOTSTRAP_UNSET: &str = "ctrl::bootstrap::unset";

pub(crate) const BUDGET_EXCEEDED: &str = "ctrl::budget::exceeded";
pub(crate) const BUDGET_NO_CLIENT: &str = "ctrl::budget::no_client";

pub(crate) const CAPTURE_SECRET: &str = "ctrl::capture::secret";
pub(crate) const CAPTURE_UNCLEAR: &str = "ctrl::capture::unclear";

pub(crate) const CONVERSATION_FOLDER_GONE: &str = "ctrl::conversation::folder_gone";
pub(crate) const CONVERSATION_NONE: &str = "ctrl::conversation::none";
pub(crate) const CONVERSATION_SEVERAL: &str = "ctrl::conversation::several";

pub(crate) const CONTEXT_EXISTS: &str = "ctrl::context::exists";
pub(crate) const CONTEXT_PACKAGE: &str = "ctrl::context::package";
pub(crate) const CONTEXT_PROJECTS: &str = "ctrl::context::projects";
pub(crate) const CONTEXT_SLUG: &str = "ctrl::context::slug";
pub(crate) const CONTEXT_TABLE: &str = "ctrl::context::table";

pub(crate) const DOCTOR_BREAKING_PIN: &str = "ctrl::doctor::breaking_pin";
pub(crate) const DOCTOR_CANNOT_START: &str = "ctrl::doctor::cannot_start";
pub(crate) const DOCTOR_DISCARDED_SETTINGS: &str = "ctrl::doctor::discarded_settings";
pub(crate) const DOCTOR_DRIFT: &str = "ctrl::doctor::drift";
pub(crate) const DOCTOR_EXPORTED_SECRET: &str = "ctrl::doctor::exported_secret";
pub(crate) const DOCTOR_IGNORED_SETTING: &str = "ctrl::doctor::ignored_setting";
pub(crate) const DOCTOR_LEGACY_ENV: &str = "ctrl::doctor::legacy_env";
pub(crate) const DOCTOR_LOST_PROGRAM: &str = "ctrl::doctor::lost_program";
pub(crate) const DOCTOR_MISPLACED_SECRET: &str = "ctrl::doctor::misplaced_secret";
pub(crate) const DOCTOR_NO_DENY_RULE: &str = "ctrl::doctor::no_deny_rule";
pub(crate) const DOCTOR_NPM_OVERRIDE: &str = "ctrl::doctor::npm_override";
pub(crate) const DOCTOR_OLD_NPM: &str = "ctrl::doctor::old_npm";
pub(crate) const DOCTOR_PERSONAL_TOKEN: &str = "ctrl::doctor::personal_token";
pub(crate) const DOCTOR_PIN_OVERRIDE: &str = "ctrl::doctor::pin_override";
pub(crate) const DOCTOR_TRACKED_SECRET: &str = "ctrl::doctor::tracked_secret";
pub(crate) const DOCTOR_UNCHECKED_VERSION: &str = "ctrl::doctor::unchecked_version";
pub(crate) const DOCTOR_UNIGNORED_SECRET: &str = "ctrl::doctor::unignored_secret";
pub(crate) const DOCTOR_UNOPENED_SECRETS: &str = "ctrl::doctor::unopened_secrets";
pub(crate) const DOCTOR_UNREVIEWED_HOOKS: &str = "ctrl::doctor::unreviewed_hooks";
pub(crate) const DOCTOR_VOID_PIN: &str = "ctrl::doctor::void_pin";

pub(crate) const DOCUMENT_UNPARSABLE: &str = "ctrl::document::unparsable";
pub(crate) const DOCUMENT_VALUE: &str = "ctrl::document::value";

pub(crate) const EVAL_CASE: &str = "ctrl::eval::case";
pub(crate) const EVAL_CLIENT: &str = "ctrl::eval::client";
pub(crate) const EVAL_NO_EVALS: &str = "ctrl::eval::no_evals";
pub(crate) const EVAL_NO_PROGRAM: &str = "ctrl::eval::no_program";
pub(crate) const EVAL_NOT_CONFIRMED: &str = "ctrl::eval::not_confirmed";
pub(crate) const EVAL_OUTSIDE: &str = "ctrl::eval::outside";
pub(crate) const EVAL_SETUP: &str = "ctrl::eval::setup";
pub(crate) const EVAL_STOPPED: &str = "ctrl::eval::stopped";
pub(crate) const EVAL_UNFINISHED: &str = "ctrl::eval::unfinished";
pub(crate) const EVAL_UNKNOWN_ITEM: &str = "ctrl::eval::unknown_item";
pub(crate) const EXPORT_CLASH: &str = "ctrl::export::clash";
pub(crate) const EXPORT_CONFLICT: &str = "ctrl::export::conflict";
pub(crate) const EXPORT_EMPTY: &str = "ctrl::export::empty";
pub(crate) const EXPORT_FOLDER: &str = "ctrl::export::folder";
pub(crate) const EXPORT_LOSS: &str = "ctrl::export::loss";
pub(crate) const EXPORT_NAME: &str = "ctrl::export::name";
pub(crate) const EXPORT_PRIVATE: &str = "ctrl::export::private";
pub(crate) const EXPORT_SECRET: &str = "ctrl::export::secret";

pub(crate) const FANOUT_CLASH: &str = "ctrl::fanout::clash";
pub(crate) const FANOUT_CLIENT: &str = "ctrl::fanout::client";
pub(crate) const FANOUT_CUSTOMER: &str = "ctrl::fanout::customer";
pub(crate) const FANOUT_DOUBLE: &str = "ctrl::fanout::double";
pub(crate) const FANOUT_FLATTENED_LINK: &str = "ctrl::fanout::flattened_link";
pub(crate) const FANOUT_HAND_WRITTEN: &str = "ctrl::fanout::hand_written";
pub(crate) const FANOUT_IGNORED: &str = "ctrl::fanout::ignored";
pub(crate) const FANOUT_INVALID: &str = "ctrl::fanout::invalid";
pub(crate) const FANOUT_LEAK: &str = "ctrl::fanout::leak";
pub(crate) const FANOUT_LIMIT: &str = "ctrl::fanout::limit";
pub(crate) const FANOUT_LOSS: &str = "ctrl::fanout::loss";
pub(crate) const FANOUT_MARKER: &str = "ctrl::fanout::marker";
pub(crate) const FANOUT_NAME: &str = "ctrl::fanout::name";
pub(crate) const FANOUT_NO_CLIENTS: &str = "ctrl::fanout::no_clients";
pub(crate) const FANOUT_REVIEW: &str = "ctrl::fanout::review";
pub(crate) const FANOUT_SECRET: &str = "ctrl::fanout::secret";
pub(crate) const FANOUT_SIZE: &str = "ctrl::fanout::size";
pub(crate) const FANOUT_TWINS: &str = "ctrl::fanout::twins";
pub(crate) const FANOUT_UNKNOWN_CLIENT: &str = "ctrl::fanout::unknown_client";
pub(crate) const FANOUT_UNKNOWN_ITEM: &str = "ctrl::fanout::unknown_item";
pub(crate) const FANOUT_UNREAD: &str = "ctrl::fanout::unread";

pub(crate) const GITHUB_ANSWER: &str = "ctrl::github::answer";
pub(crate) const GITHUB_NO_APP: &str = "ctrl::github::no_app";
pub(crate) const GITHUB_NO_PULL_REQUEST: &str = "ctrl::github::no_pull_request";
pub(crate) const GITHUB_RATE_LIMIT: &str = "ctrl::github::rate_limit";
pub(crate) const GITHUB_REFUSED: &str = "ctrl::github::refused";
pub(crate) const GITHUB_SETTINGS: &str = "ctrl::github::settings";
pub(crate) const GITHUB_UNREACHABLE: &str = "ctrl::github::unreachable";

pub(crate) const HANDOFF_NO_REMOTE: &str = "ctrl::handoff::no_remote";
pub(crate) const HANDOFF_SECRET: &str = "ctrl::handoff::secret";
pub(crate) const HANDOFF_SHARED: &str = "ctrl::handoff::shared";

pub(crate) const HISTORY_DIVERGED: &str = "ctrl::history::diverged";
pub(crate) const HISTORY_SOURCE_CHANGED: &str = "ctrl::history::source_changed";
pub(crate) const HISTORY_UNAVAILABLE: &str = "ctrl::history::unavailable";

pub(crate) const HOOK_INPUT: &str = "ctrl::hook::input";

pub(crate) const HUD_BROWSER: &str = "ctrl::hud::browser";
pub(crate) const HUD_CLEAR: &str = "ctrl::hud::clear";
pub(crate) const HUD_DATABASE: &str = "ctrl::hud::database";
pub(crate) const HUD_EVENT: &str = "ctrl::hud::event";
pub(crate) const HUD_NOTE: &str = "ctrl::hud::note";
pub(crate) const HUD_PASSKEY: &str = "ctrl::hud::passkey";
pub(crate) const HUD_PORT: &str = "ctrl::hud::port";
pub(crate) const HUD_RUNNING: &str = "ctrl::hud::running";
pub(crate) const HUD_START: &str = "ctrl::hud::start";
pub(crate) const HUD_STOP: &str = "ctrl::hud::stop";
pub(crate) const HUD_STOPPED: &str = "ctrl::hud::stopped";
pub(crate) const HUD_VERSION: &str = "ctrl::hud::version";

pub(crate) const INIT_EXISTS: &str = "ctrl::init::exists";
pub(crate) const INIT_HOME: &str = "ctrl::init::home";
pub(crate) const INIT_MARKER: &str = "ctrl::init::marker";
pub(crate) const INIT_NEXT: &str = "ctrl::init::next";
pub(crate) const INIT_NO_REPOSITORY: &str = "ctrl::init::no_repository";
pub(crate) const INIT_NOT_CARRIED: &str = "ctrl::init::not_carried";
pub(crate) const INIT_UNPARSABLE: &str = "ctrl::init::unparsable";

pub(crate) const LINK_NOT_ALLOWED: &str = "ctrl::link::not_allowed";

pub(crate) const LINT_DUPLICATE: &str = "ctrl::lint::duplicate";
pub(crate) const LINT_EXECUTES: &str = "ctrl::lint::executes";
pub(crate) const LINT_FRONTMATTER: &str = "ctrl::lint::frontmatter";
pub(crate) const LINT_GLOB: &str = "ctrl::lint::glob";
pub(crate) const LINT_HIDDEN_UNICODE: &str = "ctrl::lint::hidden_unicode";
pub(crate) const LINT_IMPORT: &str = "ctrl::lint::import";
pub(crate) const LINT_KEY: &str = "ctrl::lint::key";
pub(crate) const LINT_LENGTH: &str = "ctrl::lint::length";
pub(crate) const LINT_MENTION: &str = "ctrl::lint::mention";
pub(crate) const LINT_NAME: &str = "ctrl::lint::name";
pub(crate) const LINT_REFERENCE: &str = "ctrl::lint::reference";
pub(crate) const LINT_SECRET: &str = "ctrl::lint::secret";
pub(crate) const LINT_UNMATCHED: &str = "ctrl::lint::unmatched";
pub(crate) const LINT_UNREADABLE: &str = "ctrl::lint::unreadable";

pub(crate) const LOCK_HASH: &str = "ctrl::lock::hash";
pub(crate) const LOCK_MISMATCH: &str = "ctrl::lock::mismatch";
pub(crate) const LOCK_MISSING: &str = "ctrl::lock::missing";
pub(crate) const LOCK_UNREADABLE: &str = "ctrl::lock::unreadable";

pub(crate) const MANIFEST_ARGUMENTS: &str = "ctrl::manifest::arguments";
pub(crate) const MANIFEST_BARE_WORD: &str = "ctrl::manifest::bare_word";
pub(crate) const MANIFEST_CYCLE: &str = "ctrl::manifest::cycle";
pub(crate) const MANIFEST_DESTINATION: &str = "ctrl::manifest::destination";
pub(crate) const MANIFEST_FORMAT: &str = "ctrl::manifest::format";
pub(crate) const MANIFEST_NO_EFFECT: &str = "ctrl::manifest::no_effect";
pub(crate) const MANIFEST_NOT_FOUND: &str = "ctrl::manifest::not_found";
pub(crate) const MANIFEST_REPEATED_ID: &str = "ctrl::manifest::repeated_id";
pub(crate) const MANIFEST_REPEATED_PROPERTY: &str = "ctrl::manifest::repeated_property";
pub(crate) const MANIFEST_SYNTAX: &str = "ctrl::manifest::syntax";
pub(crate) const MANIFEST_UNKNOWN_ID: &str = "ctrl::manifest::unknown_id";
pub(crate) const MANIFEST_UNKNOWN_NODE: &str = "ctrl::manifest::unknown_node";
pub(crate) const MANIFEST_UNKNOWN_PROPERTY: &str = "ctrl::manifest::unknown_property";
pub(crate) const MANIFEST_UNMENTIONED: &str = "ctrl::manifest::unmentioned";
pub(crate) const MANIFEST_TOO_NEW: &str = "ctrl::manifest::too_new";
pub(crate) const MANIFEST_VALUE: &str = "ctrl::manifest::value";

pub(crate) const NEW_EXISTS: &str = "ctrl::new::exists";
pub(crate) const NEW_LOCAL: &str = "ctrl::new::local";
pub(crate) const NEW_NAME: &str = "ctrl::new::name";

pub(crate) const PATCH_HEADING: &str = "ctrl::patch::heading";
pub(crate) const PATCH_MOVED: &str = "ctrl::patch::moved";
pub(crate) const PATCH_OVERLAP: &str = "ctrl::patch::overlap";
pub(crate) const PATCH_SKILL: &str = "ctrl::patch::skill";

pub(crate) const MEMORY_UNKNOWN: &str = "ctrl::memory::unknown";
pub(crate) const MEMORY_UNREADABLE: &str = "ctrl::memory::unreadable";

pub(crate) const PATH_LINK_LOOP: &str = "ctrl::path::link_loop";
pub(crate) const PATH_NOT_UTF8: &str = "ctrl::path::not_utf8";
pub(crate) const PATH_SPECIAL: &str = "ctrl::path::special";

pub(crate) const PINS_CUSTOM_INDEX: &str = "ctrl::pins::custom_index";
pub(crate) const PINS_HIDES_SETTINGS: &str = "ctrl::pins::hides_settings";
pub(crate) const PINS_IN_WORKSPACE: &str = "ctrl::pins::in_workspace";
pub(crate) const PINS_NO_PROJECT_FILE: &str = "ctrl::pins::no_project_file";
pub(crate) const PINS_NOT_EXEMPT: &str = "ctrl::pins::not_exempt";
pub(crate) const PINS_NPM_BEFORE: &str = "ctrl::pins::npm_before";
pub(crate) const PINS_OTHER_MANAGER: &str = "ctrl::pins::other_manager";
pub(crate) const PINS_RIVAL_KEY: &str = "ctrl::pins::rival_key";
pub(crate) const PINS_TOO_OLD: &str = "ctrl::pins::too_old";
pub(crate) const PINS_UNDECLARED: &str = "ctrl::pins::undeclared";
pub(crate) const PINS_UNKNOWN_VERSION: &str = "ctrl::pins::unknown_version";
pub(crate) const PINS_UV_LOCK: &str = "ctrl::pins::uv_lock";

pub(crate) const PLAN_CLASH: &str = "ctrl::plan::clash";
pub(crate) const PLAN_CONFLICT: &str = "ctrl::plan::conflict";
pub(crate) const PLAN_KEPT: &str = "ctrl::plan::kept";
pub(crate) const PLAN_OTHER_MANIFEST: &str = "ctrl::plan::other_manifest";
pub(crate) const PLAN_OWN_SOURCE: &str = "ctrl::plan::own_source";
pub(crate) const PLAN_UNDECLARED: &str = "ctrl::plan::undeclared";

pub(crate) const PLUGIN_CHOICE: &str = "ctrl::plugin::choice";
pub(crate) const PLUGIN_INVALID: &str = "ctrl::plugin::invalid";
pub(crate) const PLUGIN_LOSS: &str = "ctrl::plugin::loss";
pub(crate) const PLUGIN_MISSING: &str = "ctrl::plugin::missing";
pub(crate) const PLUGIN_TWICE: &str = "ctrl::plugin::twice";

pub(crate) const POLICY_INVALID: &str = "ctrl::policy::invalid";
pub(crate) const POLICY_NOT_EXPORTED: &str = "ctrl::policy::not_exported";
pub(crate) const POLICY_REQUIRED: &str = "ctrl::policy::required";
pub(crate) const POLICY_SERVER: &str = "ctrl::policy::server";
pub(crate) const POLICY_SETTING: &str = "ctrl::policy::setting";
pub(crate) const POLICY_SOURCE: &str = "ctrl::policy::source";
pub(crate) const POLICY_UNCHECKED: &str = "ctrl::policy::unchecked";
pub(crate) const POLICY_UNMANAGED: &str = "ctrl::policy::unmanaged";
pub(crate) const POLICY_UNREADABLE: &str = "ctrl::policy::unreadable";

pub(crate) const PROBE_CLIENT: &str = "ctrl::probe::client";
pub(crate) const PROBE_CREDENTIAL: &str = "ctrl::probe::credential";
pub(crate) const PROBE_DRIFT: &str = "ctrl::probe::drift";
pub(crate) const PROBE_INTERRUPTED: &str = "ctrl::probe::interrupted";
pub(crate) const PROBE_NO_CLIENT: &str = "ctrl::probe::no_client";
pub(crate) const PROBE_NO_REQUEST: &str = "ctrl::probe::no_request";
pub(crate) const PROBE_SKIPPED: &str = "ctrl::probe::skipped";
pub(crate) const PROBE_UNFINISHED: &str = "ctrl::probe::unfinished";
pub(crate) const PROBE_UNPARSABLE: &str = "ctrl::probe::unparsable";
pub(crate) const PROBE_UNREADABLE: &str = "ctrl::probe::unreadable";

pub(crate) const PROJECT_IGNORED_OUTPUT: &str = "ctrl::project::ignored_output";
pub(crate) const PROJECT_IGNORED_SOURCE: &str = "ctrl::project::ignored_source";
pub(crate) const PROJECT_MACHINE_DEPENDENT: &str = "ctrl::project::machine_dependent";
pub(crate) const PROJECT_OUTSIDE: &str = "ctrl::project::outside";

pub(crate) const QUALITY_BASE: &str = "ctrl::quality::base";
pub(crate) const QUALITY_FLOOR_MOVED: &str = "ctrl::quality::floor_moved";
pub(crate) const QUALITY_NO_TOOLS: &str = "ctrl::quality::no_tools";
pub(crate) const QUALITY_PATH: &str = "ctrl::quality::path";
pub(crate) const QUALITY_UNAVAILABLE: &str = "ctrl::quality::unavailable";

pub(crate) const REPOS_BRANCH: &str = "ctrl::repos::branch";
pub(crate) const REPOS_STOPPED: &str = "ctrl::repos::stopped";

pub(crate) const RUN_FAILED: &str = "ctrl::run::failed";
pub(crate) const SCHEDULE_CALENDAR: &str = "ctrl::schedule::calendar";
pub(crate) const SCHEDULE_MANAGER: &str = "ctrl::schedule::manager";
pub(crate) const SCHEDULE_UNKNOWN: &str = "ctrl::schedule::unknown";
pub(crate) const SCHEDULE_UNSUPPORTED: &str = "ctrl::schedule::unsupported";

pub(crate) const SECRETS_COMMAND: &str = "ctrl::secrets::command";
pub(crate) const SECRETS_CONFLICT: &str = "ctrl::secrets::conflict";
pub(crate) const SECRETS_DAMAGED: &str = "ctrl::secrets::damaged";
pub(crate) const SECRETS_IGNORED: &str = "ctrl::secrets::ignored";
pub(crate) const SECRETS_KEY: &str = "ctrl::secrets::key";
pub(crate) const SECRETS_LOOSE_MODE: &str = "ctrl::secrets::loose_mode";
pub(crate) const SECRETS_MISSING: &str = "ctrl::secrets::missing";
pub(crate) const SECRETS_NO_KEY: &str = "ctrl::secrets::no_key";
pub(crate) const SECRETS_SYNTAX: &str = "ctrl::secrets::syntax";
pub(crate) const SECRETS_UNKNOWN: &str = "ctrl::secrets::unknown";
pub(crate) const SECRETS_URL: &str = "ctrl::secrets::url";
pub(crate) const SECRETS_WITHHELD: &str = "ctrl::secrets::withheld";

pub(crate) const SHFT_AGENT: &str = "ctrl::shft::agent";
pub(crate) const SHFT_BASE: &str = "ctrl::shft::base";
pub(crate) const SHFT_CHECK: &str = "ctrl::shft::check";
pub(crate) const SHFT_CLAIM: &str = "ctrl::shft::claim";
pub(crate) const SHFT_CLAIM_LOST: &str = "ctrl::shft::claim_lost";
pub(crate) const SHFT_CREDENTIAL: &str = "ctrl::shft::credential";
pub(crate) const SHFT_EDITOR: &str = "ctrl::shft::editor";
pub(crate) const SHFT_ISSUE: &str = "ctrl::shft::issue";
pub(crate) const SHFT_MODEL: &str = "ctrl::shft::model";
pub(crate) const SHFT_NO_BACKLOG: &str = "ctrl::shft::no_backlog";
pub(crate) const SHFT_NO_CHECKS: &str = "ctrl::shft::no_checks";
pub(crate) const SHFT_NO_ISSUE: &str = "ctrl::shft::no_issue";
pub(crate) const SHFT_NOT_READY: &str = "ctrl::shft::not_ready";
pub(crate) const SHFT_PERSONAL_TOKEN: &str = "ctrl::shft::personal_token";
pub(crate) const SHFT_SANDBOX: &str = "ctrl::shft::sandbox";
pub(crate) const SHFT_SETUP: &str = "ctrl::shft::setup";
pub(crate) const SHFT_START: &str = "ctrl::shft::start";
pub(crate) const SHFT_UNMETERED: &str = "ctrl::shft::unmetered";
pub(crate) const SHFT_WORKER: &str = "ctrl::shft::worker";

pub(crate) const SHOW_UNKNOWN_ITEM: &str = "ctrl::show::unknown_item";

pub(crate) const SOURCE_ADDRESS: &str = "ctrl::source::address";
pub(crate) const SOURCE_CONFLICT: &str = "ctrl::source::conflict";
pub(crate) const SOURCE_CONTENT: &str = "ctrl::source::content";
pub(crate) const SOURCE_DEPENDENCY: &str = "ctrl::source::dependency";
pub(crate) const SOURCE_GAP: &str = "ctrl::source::gap";
pub(crate) const SOURCE_HIDDEN_UNICODE: &str = "ctrl::source::hidden_unicode";
pub(crate) const SOURCE_KIND: &str = "ctrl::source::kind";
pub(crate) const SOURCE_LEFT_OUT: &str = "ctrl::source::left_out";
pub(crate) const SOURCE_LINK: &str = "ctrl::source::link";
pub(crate) const SOURCE_MISSING: &str = "ctrl::source::missing";
pub(crate) const SOURCE_NAME: &str = "ctrl::source::name";
pub(crate) const SOURCE_NESTED: &str = "ctrl::source::nested";
pub(crate) const SOURCE_NOT_ADDED: &str = "ctrl::source::not_added";
pub(crate) const SOURCE_OFFLINE: &str = "ctrl::source::offline";
pub(crate) const SOURCE_OUTSIDE: &str = "ctrl::source::outside";
pub(crate) const SOURCE_TAMPERED: &str = "ctrl::source::tampered";
pub(crate) const SOURCE_TOO_YOUNG: &str = "ctrl::source::too_young";
pub(crate) const SOURCE_OTHER_SCOPE: &str = "ctrl::source::other_scope";
pub(crate) const SOURCE_UNAVAILABLE: &str = "ctrl::source::unavailable";
pub(crate) const SOURCE_UNKNOWN: &str = "ctrl::source::unknown";
pub(crate) const SOURCE_UNPARSABLE: &str = "ctrl::source::unparsable";
pub(crate) const SOURCE_UNREACHABLE: &str = "ctrl::source::unreachable";
pub(crate) const SOURCE_UNTRUSTED: &str = "ctrl::source::untrusted";
pub(crate) const SOURCE_VANISHED: &str = "ctrl::source::vanished";

pub(crate) const SEND_UNHEARD: &str = "ctrl::send::unheard";

pub(crate) const SPEC_AFTER: &str = "ctrl::spec::after";
pub(crate) const SPEC_BASE: &str = "ctrl::spec::base";
pub(crate) const SPEC_CYCLE: &str = "ctrl::spec::cycle";
pub(crate) const SPEC_NO_ITEMS: &str = "ctrl::spec::no_items";
pub(crate) const SPEC_OPEN_ITEM: &str = "ctrl::spec::open_item";
pub(crate) const SPEC_REVIEW: &str = "ctrl::spec::review";
pub(crate) const SPEC_SCOPE: &str = "ctrl::spec::scope";
pub(crate) const SPEC_STATUS: &str = "ctrl::spec::status";
pub(crate) const SPEC_UNCOVERED: &str = "ctrl::spec::uncovered";
pub(crate) const SPEC_UNKNOWN: &str = "ctrl::spec::unknown";
pub(crate) const SPEC_UNREADABLE: &str = "ctrl::spec::unreadable";

pub(crate) const STATE_DAMAGED: &str = "ctrl::state::damaged";
pub(crate) const STATE_LOST: &str = "ctrl::state::lost";
pub(crate) const STATE_NEWER_VERSION: &str = "ctrl::state::newer_version";

pub(crate) const SYNC_DIVERGED: &str = "ctrl::sync::diverged";
pub(crate) const SYNC_HOME: &str = "ctrl::sync::home";
pub(crate) const SYNC_IGNORED: &str = "ctrl::sync::ignored";
pub(crate) const SYNC_IN_THE_WAY: &str = "ctrl::sync::in_the_way";
pub(crate) const SYNC_NO_REMOTE: &str = "ctrl::sync::no_remote";
pub(crate) const SYNC_NO_REPOSITORY: &str = "ctrl::sync::no_repository";
pub(crate) const SYNC_PREFERENCE: &str = "ctrl::sync::preference";
pub(crate) const SYNC_SECRET: &str = "ctrl::sync::secret";
pub(crate) const SYNC_UNCOMMITTED: &str = "ctrl::sync::uncommitted";
pub(crate) const SYNC_UNMERGED: &str = "ctrl::sync::unmerged";
pub(crate) const SYNC_UNREACHABLE: &str = "ctrl::sync::unreachable";
pub(crate) const SYNC_VANISHED: &str = "ctrl::sync::vanished";

pub(crate) const TEMPLATE_INVALID: &str = "ctrl::template::invalid";
pub(crate) const TEMPLATE_REFUSED: &str = "ctrl::template::refused";
pub(crate) const TEMPLATE_UNDEFINED: &str = "ctrl::template::undefined";

pub(crate) const TEXT_MASKED: &str = "ctrl::text::masked";

pub(crate) const TRANSCRIPT_DAMAGED: &str = "ctrl::transcript::damaged";
pub(crate) const TRANSCRIPT_UNKNOWN: &str = "ctrl::transcript::unknown";

pub(crate) const TRUST_NEEDED: &str = "ctrl::trust::needed";

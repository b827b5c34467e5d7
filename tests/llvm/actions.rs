//! Runs the jobs of a GitHub Actions workflow, as far as `examples/ci/profiles.yml` needs.

use std::collections::BTreeMap;

use saphyr_parser::{Event, Parser};
use serde_json::Value;

use crate::support::{Ran, Sandbox, finish};

/// Every scalar becomes a text, and every alias a copy.
pub fn parse_yaml(text: &str) -> Value {
    let mut anchors = BTreeMap::<usize, Value>::new();
    // The anchor and the children of each collection that has not ended yet.
    let mut open = vec![(0, Vec::<Value>::new())];
    for event in Parser::new_from_str(text) {
        let (anchor, node) = match event.unwrap().0 {
            Event::SequenceStart(anchor, _) | Event::MappingStart(anchor, _) => {
                open.push((anchor, Vec::new()));
                continue;
            }
            Event::Scalar(text, _, anchor, _) => (anchor, Value::from(text)),
            Event::Alias(anchor) => (anchor, anchors[&anchor].clone()),
            Event::SequenceEnd => open.pop().map(|(anchor, items)| (anchor, items.into())).unwrap(),
            Event::MappingEnd => {
                let (anchor, items) = open.pop().unwrap();
                let pairs = items.chunks(2).map(|it| (it[0].as_str().unwrap(), it[1].clone()));
                (anchor, pairs.collect())
            }
            _ => continue,
        };
        anchors.insert(anchor, node.clone());
        open.last_mut().unwrap().1.push(node);
    }
    open[0].1.remove(0)
}

/// What expressions can name, such as `github.ref`. Anything else is empty, which counts as false.
#[derive(Clone, Default)]
pub struct Context(BTreeMap<String, String>);

impl Context {
    pub fn with(mut self, name: &str, value: &str) -> Self {
        self.0.insert(name.to_owned(), value.to_owned());
        self
    }

    fn get(&self, name: &str) -> String {
        self.0.get(name).cloned().unwrap_or_default()
    }

    fn evaluate(&self, expression: &str) -> String {
        let expression = expression.trim_start_matches("${{").trim_end_matches("}}").trim();
        let truth = |holds: bool| if holds { "true".to_owned() } else { String::new() };
        if let Some((left, right)) = expression.split_once("||") {
            let left = self.evaluate(left);
            if left.is_empty() { self.evaluate(right) } else { left }
        } else if let Some((left, right)) = expression.split_once("&&") {
            if self.holds(left) { self.evaluate(right) } else { String::new() }
        } else if let Some((left, right)) = expression.split_once("==") {
            truth(self.evaluate(left) == self.evaluate(right))
        } else if let Some((left, right)) = expression.split_once("!=") {
            truth(self.evaluate(left) != self.evaluate(right))
        } else if expression.starts_with('\'') {
            expression.trim_matches('\'').to_owned()
        } else if expression == "!cancelled()" {
            truth(true)
        } else {
            self.get(expression)
        }
    }

    pub fn holds(&self, condition: &str) -> bool {
        !self.evaluate(condition).is_empty()
    }

    /// Adds the `env` of a workflow, a job or a step.
    fn with_env_of(&self, part: &Value) -> Self {
        let mut context = self.clone();
        for (name, value) in part["env"].as_object().into_iter().flatten() {
            let value = value.as_str().unwrap();
            let value = if value.starts_with("${{") { self.evaluate(value) } else { value.into() };
            context = context.with(&format!("env.{name}"), &value);
        }
        context
    }

    fn variables(&self) -> impl Iterator<Item = (&str, &String)> {
        self.0.iter().filter_map(|(name, value)| Some((name.strip_prefix("env.")?, value)))
    }
}

/// A job that has ended.
pub struct Job {
    pub name: String,
    /// Its home, with the folder `work` in which its steps ran.
    pub machine: Sandbox,
    /// The first step that failed, or else the last.
    pub outcome: Ran,
}

/// Runs the one job that the event in `context` starts, on a fresh machine. Of the actions, only
/// the checkout does anything: it takes `github.sha` from the repository at `github.repositoryUrl`.
pub fn run_job(workflow: &Value, context: &Context) -> Job {
    let jobs = workflow["jobs"].as_object().unwrap().iter();
    let started =
        Vec::from_iter(jobs.filter(|(_, job)| context.holds(job["if"].as_str().unwrap())));
    let [(name, job)] = started[..] else { panic!("{} jobs would start", started.len()) };

    let machine = Sandbox::new();
    machine.sh("mkdir work");
    let path = |name: &str| machine.path(name).display().to_string();
    let mut context = (context.with_env_of(workflow).with_env_of(job))
        .with("env.HOME", &path("home"))
        .with("env.XDG_CACHE_HOME", &path("home/.cache"))
        .with("env.GITHUB_OUTPUT", &path("output"))
        .with("env.GITHUB_STEP_SUMMARY", &path("summary"))
        .with("env.GITHUB_SHA", &context.get("github.sha"))
        .with("env.GITHUB_REF_NAME", &context.get("github.ref_name"));
    let mut outcome = Ran { status: Some(0), stdout: String::new(), stderr: String::new() };
    for step in job["steps"].as_array().unwrap() {
        let text = |key: &str| step[key].as_str().unwrap_or_default();
        let has_failed = outcome.status != Some(0);
        let is_wanted = text("if").is_empty() || context.holds(text("if"));
        if !is_wanted || has_failed && !text("if").contains("!cancelled()") {
            continue;
        }
        if text("uses").starts_with("actions/checkout@") {
            let (url, commit) = (context.get("github.repositoryUrl"), context.get("github.sha"));
            let depth = step["with"]["fetch-depth"].as_str().unwrap_or("1");
            machine.sh(&format!(
                "cd work; git init -q; git fetch -q --depth {depth} '{url}' {commit}
                 git checkout -q --detach {commit}"
            ));
        }
        if text("run").is_empty() {
            continue;
        }
        assert!(!text("run").contains("${{"), "a script must get its values through `env`");
        machine.write("output", "");
        let mut shell = machine.command("bash");
        shell.args(["--noprofile", "--norc", "-eo", "pipefail", "-c", text("run")]);
        shell.current_dir(machine.path("work")).env_clear();
        let ran = finish(shell.envs(context.with_env_of(step).variables()), b"");
        if !has_failed {
            outcome = ran;
        }
        for (key, value) in machine.text("output").lines().filter_map(|line| line.split_once('=')) {
            context = context.with(&format!("steps.{}.outputs.{key}", text("id")), value);
        }
    }
    Job { name: name.clone(), machine, outcome }
}

//! Turns specs into steps, and finds what is wrong with them.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use crosstie_engine::{FailureKind, Retry};
use indexmap::IndexSet;

use super::{Action, Decide, DecideSpec, Finish, Reading, Step, StepSpec, Workflow};
use crate::agent::{self, AgentSpec, Names};
use crate::expr::{Source, Steps, Template, Variable, Vocabulary};
use crate::{Place, Problem, origin};

const DEFAULT_CONCURRENCY: usize = 16;
const DEFAULT_ATTEMPTS: u32 = 3;
const DEFAULT_BACKOFF: Duration = Duration::from_secs(1);

/// `answer` is first and `item` is last, so that either can be left out.
const VARIABLES: [Variable; 5] = [
    Variable::content("answer"),
    Variable::content("input"),
    origin::TASK_WITH_REFERENCES,
    origin::CALLER,
    Variable::any("item"),
];

impl Workflow {
    pub(crate) fn compile(
        spec: &AgentSpec,
        names: Option<Names<'_>>,
        place: &Place,
        problems: &mut Vec<Problem>,
    ) -> Self {
        let mut all = IndexSet::new();
        collect_ids(&spec.steps, &mut all);
        let mut compiler = Compiler {
            names,
            problems,
            all,
            reachable: IndexSet::new(),
            taken: HashSet::new(),
            decisions: IndexSet::new(),
            is_in_each: false,
            has_answer: false,
            reads_references: false,
        };
        let steps = compiler.sequence(&spec.steps, &place.key("steps"), "");
        let finish = compiler.finish(spec, place);
        Self {
            steps,
            finish,
            reads_references: compiler.reads_references,
        }
    }
}

fn collect_ids(specs: &[StepSpec], ids: &mut IndexSet<String>) {
    for spec in specs {
        ids.extend(spec.id.clone());
        for inner in spec.parallel.iter().chain(&spec.steps) {
            collect_ids(inner, ids);
        }
    }
}

struct Compiler<'a> {
    names: Option<Names<'a>>,
    problems: &'a mut Vec<Problem>,
    all: IndexSet<String>,
    reachable: IndexSet<String>,
    taken: HashSet<String>,
    decisions: IndexSet<String>,
    is_in_each: bool,
    has_answer: bool,
    reads_references: bool,
}

type Compile = fn(&Source, Vocabulary<'_>, &Place, &mut Vec<Problem>) -> Template;

impl Compiler<'_> {
    fn finish(&mut self, spec: &AgentSpec, place: &Place) -> Finish {
        let artifacts = place.key("artifacts");
        match (&spec.output, spec.artifacts.is_empty()) {
            (Some(output), true) => return Finish::Output(self.template(output, place, "output")),
            (None, false) => {
                let sources = spec.artifacts.iter();
                let templates = sources
                    .map(|(name, value)| (name.clone(), self.template(value, &artifacts, name)));
                return Finish::Artifacts(templates.collect());
            }
            (Some(_), false) => self.problems.push(
                Problem::new(&artifacts, "an agent has `output` or `artifacts`, not both")
                    .suggest("make the output one of the artifacts"),
            ),
            (None, true) => {}
        }
        Finish::LastResult
    }

    /// Steps that run one after another, each of which sees those before it.
    fn sequence(&mut self, specs: &[StepSpec], place: &Place, within: &str) -> Vec<Step> {
        let mut steps = Vec::new();
        for (index, spec) in specs.iter().enumerate() {
            steps.extend(self.step(spec, &place.index(index), format!("{within}{}", index + 1)));
            let exports = exports(spec).into_iter();
            self.reachable.extend(exports.map(|id| id.to_string()));
        }
        steps
    }

    fn step(&mut self, spec: &StepSpec, place: &Place, position: String) -> Option<Step> {
        if let Some(id) = &spec.id {
            self.check_id(id, &place.key("id"));
        }
        let condition = spec.condition.as_ref();
        let status = spec.status.as_ref();
        Some(Step {
            id: spec.id.as_deref().map(Arc::from),
            label: spec.id.as_deref().unwrap_or(&position).into(),
            condition: condition.map(|it| self.with(Template::condition, it, &place.key("if"))),
            status: status.map(|status| self.template(status, place, "status")),
            timeout: agent::timeout(spec.timeout, place, self.problems),
            retry: retry(spec),
            on_error: spec.on_error,
            action: self.action(spec, place, &format!("{position}."))?,
            exports: exports(spec),
        })
    }

    fn action(&mut self, spec: &StepSpec, place: &Place, within: &str) -> Option<Action> {
        self.problems.extend(spec.misfits(place));
        let with = (spec.with.as_ref()).map(|with| self.template(with, place, "with"));
        let action = if let Some(name) = &spec.tool {
            self.on_server(name, "tool", "TOOL", place);
            self.check_map(with.as_ref(), "a tool's arguments", place);
            Action::Tool {
                name: name.clone(),
                arguments: with,
            }
        } else if let Some(source) = &spec.resource {
            self.check_map(with.as_ref(), "a template's variables", place);
            let what = self.resource(source, with.is_some(), place).into();
            Action::Read { what, with }
        } else if let Some(name) = &spec.prompt {
            self.check_map(with.as_ref(), "a prompt's arguments", place);
            let (server, name) = self.on_server(name, "prompt", "NAME", place);
            let what = Reading::Prompt { server, name }.into();
            Action::Read { what, with }
        } else if let Some(name) = &spec.agent {
            self.check_name("agent", name, |names| names.agents, &place.key("agent"));
            Action::Agent {
                name: name.clone(),
                message: with,
            }
        } else if let Some(id) = &spec.skill {
            Action::Skill {
                id: id.clone(),
                message: with,
            }
        } else if let Some(question) = &spec.ask {
            let form = spec.schema.as_ref();
            let form = form.and_then(|form| form.compile(&place.key("schema"), self.problems));
            Action::Ask {
                question: self.template(question, place, "ask"),
                form: form.map(Box::new),
            }
        } else if let Some(branches) = &spec.parallel {
            let place = place.key("parallel");
            let branches = branches.iter().enumerate().filter_map(|(index, branch)| {
                self.step(
                    branch,
                    &place.index(index),
                    format!("{within}{}", index + 1),
                )
            });
            Action::Parallel(branches.collect())
        } else if let Some(items) = &spec.each {
            self.each(spec, items, place, within)
        } else if let Some(decide) = &spec.decide {
            self.decide(spec, decide, with, place)
        } else if let Some(reason) = &spec.reject {
            Action::End {
                kind: FailureKind::Rejected,
                reason: self.template(reason, place, "reject"),
            }
        } else {
            Action::End {
                kind: FailureKind::Fatal,
                reason: self.template(spec.fail.as_ref()?, place, "fail"),
            }
        };
        Some(action)
    }

    fn resource(&mut self, source: &Source, has_with: bool, place: &Place) -> Reading {
        let written = source.0.as_str().unwrap_or_default();
        let (server, uri) = self.on_server(written, "resource", "URI", place);
        let has_expression = uri.contains("${{");
        if !has_expression && uri.contains('{') != has_with {
            let message = "a URI has `{variables}` exactly if its step has `with`";
            let problem = Problem::new(&place.key("resource"), message);
            (self.problems).push(problem.suggest("with no values for them, write `with: {}`"));
        }
        let uri = self.template(&Source(uri.into()), place, "resource");
        Reading::Resource { server, uri }
    }

    /// The two halves of the `SERVER.REST` under `key`.
    fn on_server(&mut self, text: &str, key: &str, rest: &str, place: &Place) -> (String, String) {
        let place = place.key(key);
        let halves = text.split_once('.');
        match halves.filter(|(server, rest)| !rest.is_empty() && !server.contains([':', '$'])) {
            Some((server, rest)) => {
                self.check_name("MCP server", server, |names| names.servers, &place);
                (server.to_owned(), rest.to_owned())
            }
            None => {
                let first = self.names.and_then(|names| names.servers.first());
                let (server, text) = (first.unwrap_or(&"SERVER"), text.trim_end_matches('.'));
                let problem = Problem::new(&place, format!("a {key} is named as `SERVER.{rest}`"));
                self.problems
                    .push(problem.suggest(format!("for example `{server}.{text}`")));
                Default::default()
            }
        }
    }

    fn check_map(&mut self, with: Option<&Template>, what: &str, place: &Place) {
        if with.is_some_and(|with| !with.may_be_map()) {
            let message = format!("{what} are keys with values, or one expression");
            self.problems
                .push(Problem::new(&place.key("with"), message));
        }
    }

    fn each(&mut self, spec: &StepSpec, items: &Source, place: &Place, within: &str) -> Action {
        let items = self.template(items, place, "each");
        if !items.may_be_list() {
            let message = "`each` takes a list, or one expression that gives one";
            self.problems
                .push(Problem::new(&place.key("each"), message));
        }
        let outside = (self.reachable.len(), self.is_in_each);
        self.is_in_each = true;
        let specs = spec.steps.as_deref().unwrap_or_default();
        let steps = self.sequence(specs, &place.key("steps"), within);
        self.reachable.truncate(outside.0);
        self.is_in_each = outside.1;
        Action::Each {
            items,
            steps,
            concurrency: spec.concurrency.map_or(DEFAULT_CONCURRENCY, Into::into),
        }
    }

    fn decide(
        &mut self,
        step: &StepSpec,
        spec: &DecideSpec,
        with: Option<Template>,
        place: &Place,
    ) -> Action {
        let panel = spec.panel(step, retry(step), place, self.problems);
        let place = &place.key("decide");
        for (index, name) in spec.among.iter().enumerate() {
            let place = place.key("among").index(index);
            self.check_name("agent", name, |names| names.agents, &place);
        }
        let question = (spec.with.as_ref()).map(|it| self.template(it, place, "with"));
        self.has_answer = true;
        let compare = (spec.compare.as_ref()).map(|it| self.template(it, place, "compare"));
        let check = spec.check.as_ref();
        let check = check.map(|it| self.with(Template::condition, it, &place.key("check")));
        self.has_answer = false;
        self.decisions.extend(step.id.clone());
        Action::Decide(Box::new(Decide {
            panel,
            question: question.or(with),
            compare,
            check,
        }))
    }

    fn template(&mut self, source: &Source, owner: &Place, key: &str) -> Template {
        self.with(Template::compile, source, &owner.key(key))
    }

    fn with(&mut self, compile: Compile, source: &Source, place: &Place) -> Template {
        // The word finds every way to spell the field, and one in plain text only costs a read.
        self.reads_references |= source.0.to_string().contains(origin::REFERENCES);
        let end = VARIABLES.len() - usize::from(!self.is_in_each);
        let vocabulary = Vocabulary {
            variables: &VARIABLES[usize::from(!self.has_answer)..end],
            steps: Some(Steps {
                reachable: &self.reachable,
                all: &self.all,
                decisions: &self.decisions,
            }),
        };
        compile(source, vocabulary, place, self.problems)
    }

    fn check_id(&mut self, id: &str, place: &Place) {
        if !agent::is_name(id) {
            let problem = Problem::new(place, format!("`{id}` cannot be a step's id"));
            self.problems.push(problem.suggest(agent::NAME_RULE));
        } else if !self.taken.insert(id.to_owned()) {
            let problem = Problem::new(place, format!("another step has the id `{id}`"));
            self.problems.push(problem.suggest("rename one of them"));
        }
    }

    fn check_name(
        &mut self,
        kind: &str,
        name: &str,
        known: for<'n> fn(Names<'n>) -> &'n [&'n str],
        place: &Place,
    ) {
        if let Some(known) = self.names.map(known)
            && !known.contains(&name)
        {
            let problem = Problem::unknown(place, kind, name, known.iter().copied());
            self.problems.push(problem);
        }
    }
}

fn retry(spec: &StepSpec) -> Option<Retry> {
    spec.retry.map(|retry| Retry {
        attempts: retry.attempts.map_or(DEFAULT_ATTEMPTS, Into::into),
        backoff: retry.backoff.map_or(DEFAULT_BACKOFF, Into::into),
    })
}

fn exports(spec: &StepSpec) -> Vec<Arc<str>> {
    let inner = spec.parallel.iter().flatten().flat_map(exports);
    inner.chain(spec.id.as_deref().map(Arc::from)).collect()
}

//! Strings with `${NAME}` and `${{ expression }}` in them.

use crosstie_agents::Place;
use crosstie_agents::expr::{
    Datum, Environment, Scope, Source, Template, Variable, Vocabulary, bind, expand,
};
use serde_json::json;

const VOCABULARY: Vocabulary<'static> = Vocabulary {
    variables: &[Variable::any("input")],
    steps: None,
};

struct Input(Datum);

impl Scope for Input {
    fn variable(&self, name: &str) -> Option<&Datum> {
        (name == "input").then_some(&self.0)
    }
}

pub(crate) fn check(input: &[u8]) -> bool {
    let Ok(text) = str::from_utf8(input) else {
        return false;
    };
    let data =
        json!({"n": 7, "big": u64::MAX, "x": 2.5, "list": [1, "a", null], "map": {"k": true}});
    let scope = Datum::json(&json!({"text": text, "data": data}).into());
    let scope = Input(scope.expect("it is JSON"));
    let environment = Environment::from([("TEXT".into(), text.into()), ("N".into(), "-7".into())]);
    let compile = |written: &str| {
        let (place, mut problems) = (Place::default(), Vec::new());
        let source = Source(bind(written, &environment, &place).ok()?.into());
        let template = Template::compile(&source, VOCABULARY, &place, &mut problems);
        problems.is_empty().then_some(template)
    };

    // Any text stays itself: escaped, from the environment, or from a caller.
    let escaped = text.replace("${", "$${");
    let expanded = |written: &str| expand(written, &environment, &Place::default()).ok();
    assert_eq!(expanded(&escaped).as_deref(), Some(text));
    assert_eq!(expanded("${TEXT}").as_deref(), Some(text));
    let all = format!("<{escaped}|${{TEXT}}|${{{{ '${{TEXT}}' }}}}|${{{{ input.text }}}}>");
    let all = compile(&all).expect("any text can be escaped").text(&scope);
    assert_eq!(all.ok(), Some(format!("<{text}|{text}|{text}|{text}>")));

    // As a template it is refused, or gives the same each time, as a replay needs.
    let Some(template) = compile(text) else {
        return false;
    };
    let result = |template: &Template| template.json(&scope).map_err(|error| error.to_string());
    let first = result(&template);
    assert_eq!(compile(text).as_ref().map(result).as_ref(), Some(&first));
    if let Ok(json) = &first {
        assert_eq!(json.as_str().parse().ok().as_ref(), Some(json));
    }
    drop(template.value(&scope));
    drop(template.text(&scope));
    drop(template.content(&scope));
    drop(template.holds(&scope));
    drop(template.items(&scope));
    first.is_ok()
}

//! The live-operation gate. Of the programs that reach running systems, only the verbs known to look are let through.

use guard_rules::line::Line;
use guard_rules::shape::Shape;
use guard_rules::wildcard::is_among;

/// Programs whose verb comes first, in the notation of the guards' built-in rules.
const LOOKING: [&str; 7] = [
    "terraform|tofu plan|validate|fmt|init|show|output|graph|providers|version|get",
    "terraform|tofu state|workspace list|show|pull",
    "kubectl get|describe|logs|top|explain|diff|events|wait|version|api-*|cluster-info|kustomize",
    "kubectl config|auth|rollout view|current-context|get-*|can-i|whoami|status|history",
    "helm list|ls|status|get|history|show|search|template|lint|version|env|dependency|repo",
    "firebase *:list|*:get|*:log|emulators:*|serve|help",
    "bq ls|show|head|version|help",
];
/// For `gcloud` and `asc`, whose verb follows the groups that it is in.
const LOOKING_VERBS: &str =
    "list list-* describe get get-iam-policy get-value read view info status version help ls cat tail";
const CHANGING_VERBS: &str = "create delete deploy update set set-* add add-* remove remove-* submit upload import patch start \
                              stop reset restart ssh scp cp mv rm enable disable execute call publish";
/// Any of these in a query, as a whole word, makes it more than a question.
const CHANGING_SQL: &str = "insert update delete merge create alter drop truncate grant revoke copy call do into vacuum \
                            reindex cluster refresh setval nextval pg_terminate_backend";

pub fn changes_a_live_system(line: &Line) -> bool {
    let words = || line.operands.iter().map(|operand| operand.text);
    let has_operands = !line.operands.is_empty();
    match line.program {
        _ if line.has("--help") || line.has("--version") && !has_operands => false,
        "psql" => {
            let commands = line.arguments.iter().filter_map(|word| word.strip_prefix("--command="));
            let is_command = |after: &str| after == "--command" || !after.starts_with("--") && after.ends_with('c');
            let given = line
                .operands
                .iter()
                .filter(|operand| operand.after.is_some_and(is_command))
                .map(|operand| operand.text);
            // Not `has`, which would find it in `-hlocalhost`.
            let lists = line.options.iter().any(|option| ["-l", "--list"].contains(option));
            line.has("-f") || line.has("--file") || !lists && !only_ask(given.chain(commands).chain(line.input))
        }
        "bq" if words().any(|word| word == "query") => {
            let queries = words().skip_while(|word| *word != "query").skip(1).filter(|word| word.contains(' '));
            line.has("--destination_table") || !line.has("--dry_run") && !only_ask(queries.chain(line.input))
        }
        "gcloud" | "asc" => {
            let verb = words().find(|word| is_among(LOOKING_VERBS, word) || is_among(CHANGING_VERBS, word));
            has_operands && !verb.is_some_and(|verb| is_among(LOOKING_VERBS, verb))
        }
        "terraform" | "tofu" | "kubectl" | "helm" | "firebase" | "bq" => {
            has_operands && !LOOKING.iter().any(|shape| Shape::new(shape).fits(line))
        }
        _ => false,
    }
}

/// Whether there is SQL, and all of it only asks.
fn only_ask<'a>(texts: impl Iterator<Item = &'a str>) -> bool {
    let text = texts.collect::<Vec<_>>().join(";").to_lowercase();
    let asks = |statement: &str| {
        statement
            .split_whitespace()
            .next()
            .is_none_or(|first| is_among("select with show explain table \\d* \\l*", first))
    };
    let mut words = text.split(|letter: char| !letter.is_alphanumeric() && letter != '_');
    !text.trim().is_empty() && text.split(';').all(asks) && !words.any(|word| is_among(CHANGING_SQL, word))
}

#[cfg(test)]
mod tests {
    use pihost_sdk::guard::Command;

    use super::*;

    #[test]
    fn only_looking_gets_through() {
        let looking = "kubectl -n prod get pods, kubectl rollout status x, terraform plan, terraform state list, helm list, \
                       gcloud run services list, gcloud --project p compute instances describe x, firebase projects:list, \
                       bq ls, bq query select~1, psql -c select~*~from~updates, psql -l, asc builds list, helm --help, make deploy";
        let changing = "kubectl apply -f a, kubectl delete pod get, kubectl rollout restart x, terraform apply, \
                        terraform state rm x, helm upgrade a b, gcloud run deploy list, gcloud novel verb, firebase deploy, \
                        bq rm t, bq query delete~from~t, psql -c select~1;~drop~table~t, psql -f a.sql, psql db, \
                        psql -hlocalhost -c drop~table~t, psql -c with~a~as~(delete~from~t)~select~1, asc submit create";
        for (scripts, is_changing) in [(looking, false), (changing, true)] {
            for script in scripts.split(", ") {
                let words = script.split(' ').map(|word| word.replace('~', " ")).collect();
                let command = Command { words, input: None };
                assert_eq!(changes_a_live_system(&Line::new(&command)), is_changing, "{script}");
            }
        }
    }
}

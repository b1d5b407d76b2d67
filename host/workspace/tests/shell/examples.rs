//! One line for each thing that the analysis understands.

use crate::Scratch;

#[track_caller]
fn check(cases: &[(&str, &str)]) {
    let scratch = Scratch::new();
    let found = cases.iter().map(|(script, expected)| (script, expected, scratch.summary(script)));
    let wrong: Vec<_> = found.filter(|(_, expected, found)| *expected != found).collect();
    assert!(wrong.is_empty(), "script, expected, found: {wrong:#?}");
}

#[test]
fn words_expand_as_in_bash() {
    check(&[
        (r#"cat .e""nv \.env $'\x2eenv' .e* link"#, "Read .env, Read .env, Read .env, Read .env, Read .env"),
        ("cat *.txt '*.txt' [[:lower:]].t?t", "Read a.txt, Read b.txt, Read *.txt, Read a.txt, Read b.txt"),
        ("cat {a,{b,c}}{1..2} '{x,y}'", "Read a1, Read a2, Read b1, Read b2, Read c1, Read c2, Read {x,y}"),
        ("cat ~/a \"$HOME\"/b '~'", "Read ~/a, Read ~/b, Read ~"),
        ("x='a b'; cat $x \"$x\"", "Read a, Read b, Read a b"),
        ("a=1 b=$a; cat $b ${OUT} ${NONE:-c}", "Read 1, Read dist, Read c"),
        ("f=src/a.b.c; cat ${f%.*} ${f%%.*} ${f##*/} ${f/b/x}", "Read src/a.b, Read src/a, Read a.b.c, Read src/a.x.c"),
        ("l=(a 'b c'); cat \"${l[@]}\" $l", "Read a, Read b c, Read a"),
        ("set -- a b; shift; cat \"$@\" $1", "Read b, Read b"),
        ("cat $(echo a) `basename x/b` \"$(cd src && pwd)/c\"", "Read a, Read b, Read src/c"),
        ("cat $(echo a; echo b)", "Read a, Read b"),
        ("cat $NONE; rm $(ls); rm -r !(keep)", "Read?, Delete?, RecursiveDelete?"),
    ]);
}

#[test]
fn state_follows_the_script() {
    check(&[
        ("cd src && cat ../.env; (cd ..); cat a", "Read .env, Read src/a"),
        ("cd src; cd -; cat a", "Read a"),
        ("cd missing; rm -r a", "Delete a+"),
        ("cd missing || exit; rm -r a", "Delete missing/a+"),
        ("mkdir new; cd new; rm -r a", "Write new, Delete new/a+"),
        ("d=a; if x; then d=b; fi; rm -r $d", "RecursiveDelete?"),
        ("d=a; while x; do rm -r $d; d=b; done", "Delete a+, RecursiveDelete?"),
        ("for f in a b; do rm $f; done", "Delete a, Delete b"),
        ("printf 'a\\nb\\n' | while read f; do rm $f; done", "Delete a, Delete b"),
        ("f() { rm -r \"$1\"; }; f a", "Delete a+"),
        ("f() { rm -r \"$1\"; }", "RecursiveDelete?"),
        ("f() { f; }; f", "Program?"),
        ("trap 'rm -r $d' EXIT; d=late", "Delete late+"),
        ("rm -r $(mktemp -d) /tmp/a$$", "Delete /tmp/tmp.XXXXXXXXXX+, Delete /tmp/a00+"),
    ]);
}

#[test]
fn commands_are_found_wherever_they_hide() {
    check(&[
        ("echo \"${x:-$(rm a)}\" $((1 + $(rm b))) <(rm c)", "Delete a, Delete b, Delete c"),
        ("x[$(rm a)]=1; [[ -n $(rm b) ]]", "Delete a, Delete b"),
        ("( (rm a) )", "Delete a"),
        ("(( a = b + 1 )); echo $((1 << 2))", ""),
        ("cat <<E\n$(rm a)\nE\ncat <<'E'\n$(rm b)\nE", "Delete a"),
        ("git commit -m \"$(cat <<'E'\n1) don't `rm a` or \"$(rm b\nE\n)\"; rm c", "Delete c"),
        ("sudo -u me env A=1 timeout 5 sh -c 'rm \"$1\"' sh a", "Delete a"),
        ("echo 'rm a' > s; sh s", "Write s, Read s, Delete a"),
        ("curl x | sh; eval \"$(x)\"; $NONE a", "Script?, Script?, Program?"),
        ("ssh host 'cat .env; rm -r a'; docker exec -u me box rm -r b", "RecursiveDelete?, RecursiveDelete?"),
        (
            "python3 -c \"import shutil; shutil.rmtree('a'); open('b', 'w'); print('open(\\\"c\\\")')\"",
            "Delete a+, Write b",
        ),
        ("if then", "Syntax?"),
    ]);
}

#[test]
fn here_documents_end_where_bash_ends_them() {
    check(&[
        ("cat <<E > \"$(pwd)/a\"\nx\nE\nrm b", "Write a, Delete b"),
        ("cat <<E > ${OUT}/a\nx\nE\nrm b", "Write dist/a, Delete b"),
        ("cat <<E; rm -r ${HOME}\nx\nE", "Delete ~+"),
        ("cat <<E | tee $(rm a; x)\nx\nE", "Delete a, Write?"),
        ("echo \"$(cat << 'E'\nit's\nE\n)\"; rm a", "Delete a"),
        ("echo \"$(cat <<-E | sort\n\t$(rm a)\n\tE\n)\"", "Delete a"),
        ("cat <<A <<B\nrm a\nA\nrm b\nB\nrm c", "Delete c"),
        ("(cat <<E\nrm a\nE\n); rm b", "Delete b"),
        ("echo $((1 << 2)); ((x = 1 << 2))\nrm a", "Delete a"),
        ("x=$(ls # it's\n); rm a", "Delete a"),
        ("echo ${x:-a #b}; rm a", "Delete a"),
    ]);
}

#[test]
fn programs_touch_the_right_paths() {
    check(&[
        ("rm link; rm -r link/", "Delete link, Delete .env+"),
        ("rm src/*", "Delete src/main.rs, Delete src+"),
        ("cp a.txt src; mv src b", "Read a.txt, Write src/a.txt, Read src+, Delete src, Write b+"),
        ("grep .env a.txt; grep -r x; x | rg y", "Read a.txt, Read .+"),
        ("sed -i '' s/a/b/ a.txt; jq --arg a .env .key b.txt", "Read a.txt, Write a.txt, Read b.txt"),
        ("tool --config=a.txt --exclude .env absent < b.txt > c 2>&1", "Read b.txt, Write c, Read a.txt"),
        ("tar czf out.tgz -C src .", "Write out.tgz, Read src+"),
        ("find src -delete", "List src+, Delete src+"),
        ("find . -name x -prune -o -name '*.o' -delete", "List .+, Delete *.o+"),
        ("find . ! -name '*.o' -delete; find . -empty -delete", "List .+, Delete .+, List .+"),
        ("find . -name a -o -name b | xargs rm", "List .+, Delete a, Delete b"),
        ("git checkout src; git checkout -- src a.txt; git restore --staged .", "Write src+, Write a.txt"),
        ("git -C src rm a; git rm --cached b; git show HEAD:.env", "Delete src/a, Read .env"),
        ("rm -r '' a; chmod -x a b; install -d c", "Delete a+, Write a, Write b, Write c"),
        ("tar cfz out.tgz src; tar xfC in.tar src", "Write out.tgz, Read src+, Read in.tar, Write src"),
    ]);
}

#[test]
fn an_option_or_an_operand_that_names_the_output_is_a_write() {
    check(&[
        (
            "uniq -f 1 a.txt out; uniq -c b.txt; xxd -r a.txt out",
            "Read a.txt, Write out, Read b.txt, Read a.txt, Write out",
        ),
        ("sort -uo out a.txt; sort -to b.txt", "Write out, Read a.txt, Read b.txt"),
        ("tree -d src -o out", "List src, Write out"),
        ("git log --output=a; git diff --output b; git archive -o c HEAD", "Write a, Write b, Write c"),
        ("git bundle create a main; git commit -o b.txt -m --output=c", "Write a"),
        ("curl -sSLo a -D b u -o c -Hhost:x; curl -O https://h/d?x=/y", "Write a, Write b, Write c, Write d"),
        ("wget -qO- https://h/a; wget -P src https://h/b; sh src/b", "Write src, Write src/b, Read src/b, Script?"),
        ("gcc -Wno-unused a.txt -o b.txt; cc -o build/app; go build -o $NONE", "Write b.txt, Read a.txt, Write?"),
        ("openssl req -keyout a -out b -outform der", "Write a, Write b"),
        ("gzip a; gunzip -k b.gz; xz -dc c.xz", "Read a, Write a.gz, Delete a, Read b.gz, Write b, Read c.xz"),
        (
            "split -l 5 a.txt part; patch -d src main.rs",
            "Read a.txt, Write partaa, Read src/main.rs, Write src/main.rs",
        ),
        ("ffmpeg -i a.txt b.mp4; ffmpeg -i b.txt", "Read a.txt, Write b.mp4, Read b.txt"),
        (
            "find src -fprint a; /usr/bin/time -o b ls; docker save -o c i; docker ps -o d",
            "List src+, Write a, Write b, Write c",
        ),
    ]);
}

#[test]
fn the_scripts_of_sed_and_awk_name_files_too() {
    check(&[
        ("sed -n '/w x/w a' b.txt", "Read b.txt, Write a"),
        (r"sed -e 's/[/]w\/w /w /gw a' -e '$r b' -e '1{y/w/r/;W c' -e '}'", "Write a, Read b, Write c"),
        (r"sed '\,w x,d; :w; bw; 2i write this' && sed -e 'a\' -e 'write that'", ""),
        ("sed '1e rm a'", "Delete a"),
        ("sed -n \"${where},${rest}p\"; sed \"s/a/$(x y/web)/\"; sed \"w $NONE\"", "Write?"),
        ("sed -i.safe s/a/b/ a.txt", "Read a.txt, Write a.txt"),
        (r#"awk '$1 > "x" { print ($1 > "y") >> "a"; printf "> \"z\"" > "b" }'"#, "Write a, Write b"),
        ("gawk -i inplace 1 a.txt", "Read a.txt, Write a.txt"),
    ]);
}

#[test]
fn a_saved_script_shows_only_that_it_deletes_the_home_folder_or_the_project() {
    let scratch = Scratch::new();
    for (text, expected) in [
        ("cat .env; rm -rf src \"$(x)\"; $y", "Read s.sh"),
        ("echo\nrm -rf \"$HOME\"", "Read s.sh, Delete ~+"),
        ("cd \"$(dirname \"$0\")\"; rm -rf ./\"$UNSET\"", "Read s.sh, Delete .+"),
        ("rm -rf \"${UNSET:?}\"/*", "Read s.sh"),
    ] {
        std::fs::write(scratch.places.cwd.join("s.sh"), text).unwrap();
        assert_eq!(scratch.summary("bash s.sh"), expected, "{text}");
    }
}

#[test]
fn a_command_knows_its_input() {
    let commands = Scratch::new().analyze("echo 'drop table t' | sudo psql -q").commands;
    let seen: Vec<_> = commands.iter().map(|command| (command.words.join(" "), command.input.as_deref())).collect();
    let piped = |words: &str| (words.to_owned(), Some("drop table t\n"));
    assert_eq!(seen, [("echo drop table t".into(), None), piped("sudo psql -q"), piped("psql -q")]);
}

"""What the release stored opens whole: it fills a tree and local state, and the tested binary reads them."""

from pathlib import Path

from shell import Step, step, steps

FILL_BY_COMMANDS = steps(r"""
    export ST_AGENT=alice; root=~/.local/state/smalltalk
    for agent in alice bob carol dan erin; do ST_AGENT=$agent st status --set available; done
    seq 20000 | gzip -n > data.gz
    trimmed=$(st send bob -m 'trimmed everywhere' --attach data.gz); st message archive bob $trimmed --with-attachments
    cp -p $root/bob/archive/$trimmed trimmed.md
    st message archive trim bob --keep-last 0 --with-attachments --everywhere
    asked=$(st send bob -m 'ready on friday?' --subject 'deploy: café' --tags 'ops,q 3' --priority high)
    answer=$(ST_AGENT=bob st reply $asked -m 'yes, ready'); st message archive bob $asked
    attached=$(st send bob -m 'see the data' --attach data.gz)
    group=$(st send bob,carol --group -m 'lunch today?' --subject lunch | sed -n 1p)
    ST_AGENT=bob st reply --all $group -m 'at noon'
    st status --set busy; ST_AGENT=carol st status --set dnd
    task=$(st task new 'fix login' --priority high --tag auth --due 2031-01-02 --no-edit); st task status $task doing
    entry=$(st journal new 'found the leak' --topic memory --tag perf)
    echo 'halfway through login' | st context write
    st context append --decision 'keep cookies' --why 'old clients'
    link=$(st resource add https://example.com/pull/9 --title 'the pull' --tag review --relation owns)
    mkdir backup; st peer add backup local:$HOME/backup; st peer add spare $HOME/spare
    st send workers -m 'first job'; st send workers -m 'second job'
    ST_AGENT=ivy st message claim workers
    st lock add src/main.rs
""")

FILL_BY_MOUNT = steps(r"""
    st mount --foreground >/dev/null 2>&1 & daemon=$!; await 'test -e st/README.md'
    echo 'written at a desk' > st/@bob/carol/inbox/note.md; sync st/carol/inbox
    echo 'answered at a desk' > st/@carol/carol/inbox/re-$(ls st/carol/inbox | tail -n 1); sync st/bob/inbox
    echo 'to a desk group' > st/@carol/alice,bob/inbox/all.md; sync st/alice/inbox st/bob/inbox
    cp data.gz st/@bob/carol/inbox/; sync st/carol/inbox
    mv st/@carol/carol/inbox/$(ls st/carol/inbox | sed -n 1p) st/@carol/carol/archive/
    echo away > st/@bob/bob/status
    echo 'Bob B.' > st/@bob/bob/name
    mkdir st/@bob/bob/tasks; printf -- '---\nstatus: blocked\n---\n# write docs\n' > st/@bob/bob/tasks/docs.md
    st run --as max -- sleep 600 >/dev/null 2>&1 & session=$!; await 'st status max | grep available'
    cat st/@max/.st/claim/workers; mkdir st/@max/.st/locks/build
    ! echo edit >> st/@alice/bob/inbox/$attached
    ! rm st/@bob/bob/inbox/$attached
    await 'st violations | grep no-delete'
""")

# A killed writer's draft is set aside. Its parent never reaps it, so the log can always name its command. Then the
# daemon is killed just as it would deliver a whole message, with three unfinished drafts also in its spool.
LEAVE_DRAFTS = steps(r"""
    (sh -c 'exec > st/@dan/bob/inbox/killed.md; echo its writer was killed; kill -9 $$' & exec sleep 600) &
    await 'grep -r killed st/.st/undelivered && st violations | grep undelivered'
    echo 'never renamed' > st/@dan/bob/inbox/.draft.1
    (echo 'still open at the crash'; : > ~/written; exec sleep 600) > st/@dan/bob/inbox/open.md & writer=$!
    await 'test -e written' && printf -- '---\nsubject: cut short\n' > st/@dan/bob/inbox/short.md
    strace -f -p $daemon -e inject=linkat:error=EIO:signal=KILL -o /dev/null 2> tracing & await 'grep attached tracing'
    { echo 'whole at the crash' > st/@dan/erin/inbox/whole.md; wait $daemon; } 2>/dev/null; test $? = 137
    kill $writer; wait $writer; test -z "$(ls $root/erin/inbox)"
    grep -rh 'cut short' ~/.local/state/smalltalk-mount/*/spool
""")

READ_BY_COMMANDS = [
    step(command + form, *shows)
    for command, *shows in [
        ("st message ls bob", "<bob:see-the-data>", "<bob:answered-at-a>", "<bob:to-a-desk>"),
        ("st message ls bob --archive", "<bob:ready-on-friday>"),
        ("st message ls carol", "<carol:written-at-a>"),
        ("st message read bob $asked", "deploy: café", "ready on friday?", "q 3"),
        ("st message read bob $attached", "see the data"),
        ("st message thread $answer", "<bob:ready-on-friday>", "<alice:yes-ready>"),
        ("st message thread bob $group", "<carol:lunch-today>", "<alice:at-noon>"),
        ("st message sent", "<workers:first-job>"),
        ("st message search friday", "<bob:ready-on-friday>"),
        ("st message claims", "ivy", "max"),
        ("st lock ls", "src/main.rs", "build"),
        ("st inbox bob", "see the data"),
        ("st watch bob --once", "<bob:see-the-data>"),
        ("st agents", "Bob B.", "dnd"),
        ("st overview --recent 100", "alice"),
        ("st task ls", "fix login"),
        ("st tasks", "fix login", "write docs", "blocked"),
        ("st resource ls", "<id>.md"),
        ("st resource read $link", "example.com/pull/9", "the pull"),
        ("st violations", "immutable", "no-delete"),
        ("st check",),
    ]
    for form in ("", " --json")
] + [
    step("st message read bob $asked --raw", "priority: high"),
    step("st message ls bob --count"),
    step("st message ls carol --with-subject", "re: lunch"),
    step("st agents --json --enrich", "lastActivity"),
    step("st status", "busy"),
    step("st wait bob", "<bob:see-the-data>"),
    step("st wait --reply-to $asked", "yes, ready"),
    step("st wait --done $asked", "archive"),
    step("st wait dan --timeout 1s", code=124),
    step("st journal ls", "found-the-leak"),
    step("st journal cat $entry", "topic: memory"),
    step("st journal tail", "found the leak"),
    step("st context read --full", "halfway through login", "keep cookies", "old clients"),
    step("st peer ls", "backup", "spare"),
    step("st message archive trim --all --keep-last 0 --dry-run", "<bob:ready-on-friday>"),
    step("st message read bob zzzzzz", code=1),
    step("st no-such-command 2>/dev/null", code=2),
]

READ_BY_MOUNT = [
    step("st mount"),
    step("await '[ $(ls st/.st/undelivered | wc -l) = 4 ]'"),
    step("grep -r . st/.st/undelivered | sort -t : -k 2", "was killed", "never renamed", "still open", "cut short"),
    step("await 'ls st/erin/inbox/*'; cat st/erin/inbox/*", "from: dan", "whole at the crash"),
    step("printf '%s\\n' alice bob carol workers/inbox | xargs -I % diff -r -x '.trimmed-*' $root/% st/%"),
    step("cmp data.gz st/bob/inbox/${attached%.md}.*gz && cmp data.gz st/carol/inbox/*.gz"),
    step("cat st/@bob/INBOX st/@alice/SENT st/@workers/INBOX", "+1", "replied", "@max"),
    step("cat st/by-thread/${asked%.md}/transcript st/by-thread/${group%.md}/transcript", "yes, ready", "at noon"),
    step("cat st/members/{alice,bob,carol}; ls st/tasks/*", "Bob B.", "bob.docs.md"),
    step("cat st/.st/claims/workers/* st/.st/locks/*/holder", "ivy", "max", "alice"),
    step("head -n 3 st/.st/violations", "immutable", "no-delete", "killed.md"),
]

STILL_IN_FORCE = [
    step("ST_AGENT=bob st lock add src/main.rs", "alice", code=1),
    step("ST_AGENT=zoe st message claim workers", code=1),
    step("kill $session; wait $session; await 'ST_AGENT=zoe st message claim workers'"),
    step("st message claims; st lock ls", "zoe"),
    step("cp trimmed.md $root/bob/inbox/$trimmed; st message ls bob | grep -c $trimmed", "out: 0", code=1),
    step("st sweep >/dev/null 2>&1; test ! -e $root/bob/inbox/$trimmed"),
    step("st unmount"),
]


def stored(_: Path) -> list[Step]:
    return [
        step("use release"),
        *FILL_BY_COMMANDS,
        *FILL_BY_MOUNT,
        *LEAVE_DRAFTS,
        step("find $root ~/.config -type f ! -path '*/max/status' -exec sha256sum {} + > sums"),
        step("use tested"),
        *READ_BY_COMMANDS,
        *READ_BY_MOUNT,
        *STILL_IN_FORCE,
        step("sha256sum --check --quiet sums"),
    ]


def verbs(_: Path) -> list[Step]:
    """The same commands, with the tested binary as the writer too."""
    return [*FILL_BY_COMMANDS, *FILL_BY_MOUNT, step("st unmount"), *READ_BY_COMMANDS]


def sync(_: Path) -> list[Step]:
    """The sides take turns to pull, write and push. What one has archived or trimmed must not come back."""
    scene = steps("seq 20000 | gzip -n > data.gz; mkdir release tested")
    turns = [("release", "tested"), ("tested", "release")]
    for letter, (side, other) in zip("abcdef", turns * 3, strict=True):
        scene += steps(f"""
            use {side}; export ST_AGENT={side} ST_ROOT=~/{side}; st status --set busy
            st sync pull local:$HOME/{other}
            st message archive trim --keep-last 0 --with-attachments --everywhere
            st message archive --all --with-attachments
            st send {other} -m 'round {letter}' --attach data.gz; st task new 'task {letter}' --no-edit
            st sync push local:$HOME/{other}
        """)
    for side, other in turns:
        scene += [
            step(f"use {side}; export ST_AGENT={side} ST_ROOT=~/{side}; st sync pull local:$HOME/{other}"),
            step("st message search round && st agents && st tasks && st check", "round-f", "task a", "task f"),
        ]
    records = step("cd tested; ls */archive/.trimmed-*", "release/archive", "tested/archive")
    return [*scene, step("diff -r release tested"), records]


SCENES = {"stored": stored, "verbs": verbs, "sync": sync}

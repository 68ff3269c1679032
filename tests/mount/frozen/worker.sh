mkdir -p workers
echo workers > .st/me
before=
while jobs=$(cat .st/wait/workers); do
  [ "$jobs" != "$before" ] || sleep 1
  before=$jobs
  printf '%s\n' "$jobs" | while IFS= read -r job; do
    [ ! -e "workers/archive/$job" ] || continue
    mv "workers/inbox/$job" workers/archive/ 2>/dev/null || continue
    sender=$(sed -n '/^from: /{s///p;q;}' "workers/archive/$job")
    [ -n "$sender" ] || continue
    answer=$(sed '1,/^---$/d' "workers/archive/$job" | tr '[:lower:]' '[:upper:]') &&
      printf '%s\n' "$answer" > "$sender/inbox/re-$job"
  done
done
exit 1

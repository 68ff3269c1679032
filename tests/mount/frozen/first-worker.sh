mkdir -p workers
echo workers > .st/me
while jobs=$(cat .st/wait/workers); do
  for job in $jobs; do
    mv "workers/inbox/$job" workers/archive/ 2>/dev/null || continue
    sender=$(sed -n '/^from: /{s///p;q;}' "workers/archive/$job")
    [ -n "$sender" ] || continue
    answer=$(sed '1,/^---$/d' "workers/archive/$job" | tr '[:lower:]' '[:upper:]') &&
      printf '%s\n' "$answer" > "$sender/inbox/re-$job"
  done
done

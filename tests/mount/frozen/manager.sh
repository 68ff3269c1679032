mkdir -p manager workers
echo manager > .st/me
sent=
while IFS= read -r job; do
  printf '%s\n' "$job" > workers/inbox/job.md
  sent="$sent $(basename "$(cat .st/last)")"
done
for name in $sent; do
  sed '1,/^---$/d' ".st/reply/$name"
done
mv manager/inbox/*.md manager/archive/

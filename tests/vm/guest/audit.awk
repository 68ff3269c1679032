# Compares what the workers of restarts.sh noted with what came of it. Its input is the paths of the mail and the drafts.

function fault(text) {
  if (++faults <= 20) print text
}

function text_of(id,    halves, zeros, part, text) {
  split(id, halves, ".")
  zeros = substr(ZEROS, 1, halves[2] % 7 * 300)
  for (part = 1; part <= 4; part++) text = text id " " zeros part "\n"
  return text
}

function read_body(path,    line, lines, in_header, status, body) {
  while ((status = (getline line <path)) > 0) {
    if (++lines == 1 && line == "---") in_header = 1
    else if (in_header) in_header = line != "---"
    else body = body line "\n"
  }
  if (status < 0) fault("cannot read " path)
  close(path)
  return body
}

BEGIN {
  while (length(ZEROS) < 1800) ZEROS = ZEROS "0"
  while ((("cat " notes "/done/[1-8] " notes "/done/appender") | getline id) > 0) succeeded[id]
  while ((getline id <(notes "/failed")) > 0) {
    failed[id]
    failures++
  }
}

{
  body = read_body($0)
  id = substr(body, 1, index(body, " ") - 1)
  is_aside = /\/undelivered\//
  if (is_aside) aside++
  else delivered++
  if (is_aside && body == "") next
  if (!(id in succeeded || id in failed)) fault("nobody wrote " $0)
  if (id in found) fault("doubled: " id " is in " found[id] " and in " $0)
  found[id] = $0
  if (body == text_of(id)) whole[id]
  else if (index(text_of(id), body) != 1) fault("mixed: " $0)
  else if (!is_aside) fault("delivered in part: " $0)
}

END {
  getline id <task
  while ((getline id <task) > 0) {
    if (id !~ /^appender/ || !(id in succeeded || id in failed)) fault("nobody appended " id)
    if (id in whole) fault("doubled: " id)
    whole[id]
    appended++
  }
  for (id in succeeded) if (!(id in whole)) fault("lost: " id)
  if (way == "upgrade" && aside + failures) fault("an upgrade cost a draft or a command")
  printf "%d delivered, %d set aside, %d appended, %d commands failed, %d faults\n", delivered, aside, appended, failures, faults
  exit (faults > 0)
}

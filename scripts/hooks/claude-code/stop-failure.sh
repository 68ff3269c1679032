#!/usr/bin/env bash
# Claude Code, StopFailure: shows in the agent's status that an API error ended its turn, and tells
# `operator` about the errors that need a person.

agent=${ST_AGENT:-}
[ -n "$agent" ] || exit 0
st=${ST_BIN:-st}
exec >/dev/null 2>&1

event=$(cat)
type=unknown
# Inside a JSON string every quote is escaped, so the text of a message cannot pass for a key.
for key in error error_type; do
  pattern='[{,][[:space:]]*"'$key'"[[:space:]]*:[[:space:]]*"(([^"\]|\\.)+)"'
  [[ ! $event =~ $pattern ]] || type=${BASH_REMATCH[1]:0:200}
done

# tell_operator SUBJECT ADVICE [FLAG]...
tell_operator() {
  "$st" message send operator "${@:3}" --subject "$1" -m "A turn of $agent ended with error_type=$type. $2"
}

case $type in
  max_output_tokens | invalid_request | model_not_found) ;;
  rate_limit)
    "$st" status "$agent" --set away
    ;;
  authentication_failed | oauth_org_not_allowed)
    "$st" status "$agent" --set offline
    tell_operator "agent $agent: auth failed ($type)" 'It cannot work until someone logs it in again.' --priority high
    ;;
  account_on_hold | verification_required | cloud_credential_error)
    "$st" status "$agent" --set offline
    tell_operator "agent $agent: needs a person ($type)" 'It cannot work until someone sees to its account.' --priority high
    ;;
  billing_error)
    "$st" status "$agent" --set offline
    tell_operator "agent $agent: billing issue" 'It cannot work until its account is in order.' --priority high
    ;;
  *)
    "$st" status "$agent" --set away
    tell_operator "agent $agent wedged: $type" 'It stays idle until something prompts it.'
    ;;
esac
exit 0

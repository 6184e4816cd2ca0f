#!/usr/bin/env sh
# Succeeds once ready.sh does, and named uses the supplied keys in a way that keeps the chain of trust whole.
set -eu
compiled="/etc/bind/compiled"
keys="/var/cache/bind/keys"
# named moves a rollover on by itself, so only the keys as they were supplied are tested.
passed="$keys/accepted"

fail() { echo "$*" >&2; exit 1; }
has() { echo "$1" | grep -qE "$2"; }
UNLINKED="two keys of one kind need .state files that link them"

sh "$compiled/ready.sh"
if [ -f "$passed" ]; then exit 0; fi

last=""
while read -r zone tag goal; do
  if [ "$zone" != "$last" ]; then
    # One line for each key.
    status=$(rndc -c "/etc/bind/rndc.conf" dnssec -status "$zone" | sed 's/^key:/@&/' | tr -s '\n ' ' ' | tr @ '\n')
    last=$zone
  fi
  key=$(echo "$status" | grep "^key: $tag " || true)
  has "$key" 'published: yes' || fail "named does not publish the key $tag of $zone: $UNLINKED"
  if has "$key" 'key signing: no'; then fail "named does not sign with the KSK $tag of $zone: $UNLINKED"; fi
  if [ "$goal" = staying ] && has "$key" 'goal: hidden'; then fail "named retires the key $tag of $zone: $UNLINKED"; fi
  if has "$key" 'zone signing: yes.*dnskey: rumoured' && has "$status" ' ZSK .*dnskey: omnipresent'; then
    fail "named signs $zone with the ZSK $tag before resolvers can know of it: $UNLINKED"
  fi
done <"$keys/expected"
: >"$passed"

#!/usr/bin/env sh
# Copies the DNSSEC keys as copy-keys.sh does, and lists those that named must publish before it can change their dates.
set -eu
compiled="/etc/bind/compiled"
keys="/var/cache/bind/keys"
KSK=257
ZSK=256
now=$(date -u +%Y%m%d%H%M%S)

# Each key of a zone that has these flags, without its file's extension.
keys_of() { grep -lE "^[^;]*DNSKEY[[:space:]]+$2[[:space:]]" "$keys/K$1.+"*.key | sed 's/\.key$//'; }
end_of() { sed -nE 's/^; (Inactive|Delete): ([0-9]+).*/\2/p' "$1.key" | sort | head -n 1; }
state_has() { grep -qs "^$2" "$1.state"; }

# Each line has the zone, the key's tag, and whether the key is meant to stay.
list_keys() {
  lasting=""
  for key in $(keys_of "$1" "$2"); do
    end=$(end_of "$key")
    if [ -z "$end" ]; then lasting=$key; elif [ "$end" -le "$now" ]; then continue; fi
    if state_has "$key" 'GoalState: hidden'; then goal=leaving; else goal=staying; fi
    echo "$1 $(echo "${key##*+}" | sed -E 's/^0+(.)/\1/') $goal"
  done
  if [ -z "$lasting" ]; then
    echo "each key of $1 with the flags $2 has an end date, after which each Pod would make its own" >&2
    exit 1
  fi
}

# A new Pod does not know that the parent has a DS record, and would let a new ZSK sign before resolvers know of it.
settle_lone_ksk() {
  ksk=$(keys_of "$1" $KSK)
  [ -f "$ksk.key" ] || return 0
  for zsk in $(keys_of "$1" $ZSK); do
    if state_has "$zsk" 'Predecessor:'; then
      dnssec-settime -s -g omnipresent -k omnipresent now -r omnipresent now -d omnipresent now "$ksk" >/dev/null
    fi
  done
}

sh "$compiled/copy-keys.sh" "$1"
umask 077
cat "$compiled/zones.conf"* | grep ' dnssec-policy ' | cut -d '"' -f 2 | while read -r zone; do
  list_keys "$zone" $KSK
  list_keys "$zone" $ZSK
  settle_lone_ksk "$zone"
done >"$keys/expected"

# One attempt on one thing: step.sh VERB THING VERSION NEEDS, run in the journal's folder.
verb=$1 thing=$2 version=$3 needs=$4

write() {
  printf '{"event":"%s","verb":"%s","attempt":"%s","thing":"%s","version":"%s","needs":"%s"}\n' \
    "$1" "$verb" "$$" "$thing" "$version" "$needs" >>journal
}

write begin
{ read -r fate once <"fates/$verb-$thing"; } 2>/dev/null
[ -z "$once" ] || rm -f "fates/$verb-$thing"
case $fate in
  hang) ticks=-1 && trap '' TERM ;;
  slow | pending) ticks=6 ;;
  *) ticks=1 ;;
esac
while [ "$ticks" -ne 0 ]; do
  sleep 0.25
  write tick
  ticks=$((ticks - 1))
done
if [ "$fate" = fail ]; then
  echo "$thing is in use" >&2
  exit 1
fi
write done

# The part of scripts/brokers that starts RabbitMQ, NATS and Redis. It is sourced, and uses that script's variables.
#
# Each has the users admin (password adm1n-s3cret), monitor (m0nitor-s3cret), who may only watch, and nobody
# (n0body-s3cret), who may do nothing. Their TLS ports ask for a client certificate, except RabbitMQ's HTTPS one.

# Prints the folder that holds Debian's packages, with whatever they need that is not installed. They are unpacked and
# not installed, since installing them would start services.
unpacked() {
  local home=$downloads/$1 draft
  if [ ! -d "$home" ]; then
    mkdir -p "$downloads"
    draft=$(mktemp -d "$home.XXXXXX")
    (cd "$draft" && { download "$@" || { apt-get update -qq && download "$@"; }; }) >&2 || fail "cannot fetch $1"
    for package in "$draft"/*.deb; do dpkg-deb --extract "$package" "$draft" && rm "$package"; done
    if [ -d "$draft/usr/lib/erlang" ]; then
      sed -i "s|=/usr/lib/erlang|=$home/usr/lib/erlang|" "$draft/usr/lib/erlang/bin/erl"
    fi
    mv -T "$draft" "$home" || rm -r "$draft"
  fi
  echo "$home"
}

download() {
  local missing
  missing=$(apt-get install --simulate --no-install-recommends "$@" | awk '/^Inst / { print $2 }') || return
  # shellcheck disable=SC2086
  apt-get download -qq "$@" $missing
}

# Prints the folder that holds conda-forge's build of a program.
from_conda() {
  local home=$downloads/$1-$2
  [ -x "$home/bin/$1" ] || [ -x "$home/lib/rabbitmq/sbin/$1" ] ||
    micromamba create --yes --quiet --prefix "$home" --channel conda-forge "$1=$2" >&2 || fail "cannot fetch $1 $2"
  echo "$home"
}

make_queue_keys() (
  mkdir -p "$1" && cd "$1"
  local new=(req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -days 30)
  local issued=(-CA ca.pem -CAkey ca.key -addext basicConstraints=CA:false)
  openssl "${new[@]}" -subj /CN=authority -keyout ca.key -out ca.pem
  openssl "${new[@]}" -subj /CN=broker -keyout broker.key -out broker.pem "${issued[@]}" -addext subjectAltName=IP:127.0.0.1
  openssl "${new[@]}" -subj /CN=client -keyout client.key -out client.pem "${issued[@]}"
)

# Copies a file of settings into the node's folder, filling in @FOLDER@, @KEYS@, and @N@ as the port N above the first.
fill_in() {
  local folder=$1 file=$2 ports=()
  for above in $(seq 0 6); do ports+=(-e "s|@$above@|$((port + above))|g"); done
  sed "${ports[@]}" -e "s|@FOLDER@|$folder|g; s|@KEYS@|${folder%/*}/keys|g" "$root/scripts/queues/$file" >"$folder/$file"
}

# FOLDER NODE
start_queue_node() {
  rm -rf "$1"
  mkdir -p "$1"
  [ -d "${1%/*}/keys" ] || make_queue_keys "${1%/*}/keys" >"$1/log" 2>&1 || fail "cannot make keys: $(tail "$1/log")"
  launch_queue_node "$@"
}

launch_queue_node() {
  local home
  case $family:$version in
    rabbitmq:Debian*) home=$(unpacked rabbitmq-server) ;;
    redis:Debian*) home=$(unpacked redis-server redis-tools) ;;
    nats:Debian*) home=$(unpacked nats-server) ;;
    *) home=$(from_conda "$family-server" "$version") ;;
  esac
  (
    ulimit -n 65536 2>/dev/null || ulimit -n "$(ulimit -Hn)"
    export PATH=$home/usr/lib/rabbitmq/bin:$home/lib/rabbitmq/sbin:$home/bin:$home/usr/bin:$home/usr/sbin:$PATH
    export LD_LIBRARY_PATH=$home/usr/lib/$(uname -m)-linux-gnu
    "launch_$family" "$@"
  ) >"$1/log" 2>&1 </dev/null
}

launch_redis() {
  fill_in "$1" redis.conf
  nohup redis-server "$1/redis.conf" &
  echo $! >"$1/pid"
}

# Three separate servers: a plain one, one with TLS, and one without JetStream.
launch_nats() {
  local keys=${1%/*}/keys
  case $2 in
    1) flags=(--jetstream --store_dir "$1" --http_port $((port + 3))) ;;
    2) flags=(--jetstream --store_dir "$1" --tlsverify --tlscacert "$keys/ca.pem" --tlscert "$keys/broker.pem" --tlskey "$keys/broker.key") ;;
    3) flags=() ;;
  esac
  fill_in "$1" nats.conf
  if [ "$2" = 3 ]; then sed -i '/jetstream:/d' "$1/nats.conf"; fi
  nohup nats-server --config "$1/nats.conf" --addr 127.0.0.1 --port $((port + $2 - 1)) "${flags[@]}" &
  echo $! >"$1/pid"
}

# Erlang's port mapper runs as a node of its own, so that it stays on loopback and can be stopped by its id.
launch_rabbitmq() {
  export ERL_EPMD_ADDRESS=127.0.0.1 ERL_EPMD_PORT=$((port + 6)) HOME=$1
  if [ "$2" = 1 ]; then
    ln -sf "$(command -v epmd)" "$1/epmd"
    nohup "$1/epmd" -d &
    echo $! >"$1/pid"
    return
  fi
  fill_in "$1" rabbitmq.conf && fill_in "$1" rabbitmq-users.json
  echo '[rabbitmq_management,rabbitmq_prometheus].' >"$1/plugins"
  export RABBITMQ_NODENAME=arrears@localhost RABBITMQ_DIST_PORT=$((port + 5)) RABBITMQ_CONFIG_FILE=$1/rabbitmq.conf
  export RABBITMQ_MNESIA_BASE=$1/data RABBITMQ_LOG_BASE=$1 RABBITMQ_LOGS=- RABBITMQ_ENABLED_PLUGINS_FILE=$1/plugins
  export RABBITMQ_CONF_ENV_FILE=$1/none RABBITMQ_ADVANCED_CONFIG_FILE=$1/none.config RABBITMQ_PID_FILE=$1/own-pid
  export RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS="+S 2:2 +sbwt none +sbwtdcpu none +sbwtdio none -start_epmd false \
    -kernel inet_dist_use_interface {127,0,0,1} -arrears_folder $1/"
  # With this, the script becomes the server instead of forking it.
  RUNNING_UNDER_SYSTEMD=true nohup rabbitmq-server "$1/" &
  echo $! >"$1/pid"
}

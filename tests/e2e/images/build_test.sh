#!/usr/bin/env bash
# Building Dockerfiles, on every engine that has a builder.
# shellcheck disable=SC2016 # lines for another shell
# shellcheck source=tests/support/engines.sh
. "$(dirname "$0")/../../support/engines.sh"
# shellcheck source=tests/support/registry.sh
. "$(dirname "$0")/../../support/registry.sh"
# shellcheck source=tests/support/users.sh
. "$(dirname "$0")/../../support/users.sh"
# shellcheck source=tests/support/world.sh
. "$(dirname "$0")/../../support/world.sh"

storage=$HUTCH_HOME/embedded/builder
unique='head -c 16 /dev/urandom | md5sum'

only_on() { [[ " $* " == *" $HUTCH_ENGINE "* ]] || not_applicable "only for $*"; }

# dockerfile LINE...: writes a Dockerfile that starts from the image busybox.
dockerfile() { printf '%s\n' "FROM $busybox" "$@" >Dockerfile; }

# Only the embedded engine can fence a build, and the others have to be told to go without.
unfenced=()
[ "$HUTCH_ENGINE" = embedded ] || unfenced=(--allow-private all)

# build NAME [OPTION...]: builds the current directory, and prints the image's digest.
build() { hutch build --quiet "${unfenced[@]}" --tag "$@" .; }

# in_image NAME SHELL_LINE [OPTION...]
in_image() { hutch run --image "$1" "${@:3}" -- sh -c "$2"; }

references() { hutch images --json | jq -r '.[].reference // empty'; }
storage_kib() { du -sk "$storage" | cut -f1; }

# ---- Every engine ----

test_a_sandbox_gets_what_the_dockerfile_says() {
    mkdir source
    echo kept >source/kept
    echo ignored >source/ignored
    echo '**/ignored' >.dockerignore
    cat >Dockerfile <<END
ARG TAG=absent
FROM ${HUTCH_TEST_IMAGES}\${TAG} AS first
ARG TEXT
SHELL ["/bin/env", "CHOSEN=shell", "/bin/sh", "-c"]
RUN printf '%s %s' "\$CHOSEN" "\$TEXT" >/made && chown agent /made

FROM $busybox
WORKDIR /app
COPY --from=first /made ./
COPY source .
ENV GREETING="two words"
USER agent
ENTRYPOINT ["/bin/sh", "-c", "pwd >/tmp/entered; exec \\"\$@\\"", "entrypoint"]
END
    local text=$'$(id) `a` "b",c=d\ne'
    run hutch build "${unfenced[@]}" --tag org/task:1 --build-arg TAG=busybox --build-arg "TEXT=$text" --json .
    [ "$status" = 0 ] || fail "$err"
    has "$err" "RUN printf"
    has "$(jq -r .reference <<<"$out")" org/task:1
    same "$(in_image org/task:1 'cat /app/made; echo; ls /app; stat -c %U /app/made
        echo "$GREETING"; id -un; cat /tmp/entered')" "shell $text
kept
made
agent
two words
agent
/app"
}

test_a_build_can_start_from_an_earlier_one() {
    dockerfile 'RUN echo base >/stack' 'SHELL ["/bin/env", "CHOSEN=inherited", "/bin/sh", "-c"]'
    build stack.base >/dev/null
    printf '%s\n' 'FROM stack.base:latest' 'RUN echo $CHOSEN >>/stack' >Dockerfile
    build stack.env:v1 >/dev/null
    same "$(in_image stack.env:v1 'cat /stack')" $'base\ninherited'
}

test_a_failed_step_is_reported_with_its_output() {
    dockerfile 'ARG TOKEN' 'RUN seq 1000; echo "the $((6 * 7))nd cause"; exit 3'
    run build failed --build-arg TOKEN=very-secret
    same "$status" 125
    has "$err" "cannot build image 'failed'"
    has "$err" "the 42nd cause"
    lacks "$err" very-secret
    lacks "$(references)" failed
}

test_a_second_build_uses_the_cache() {
    dockerfile "RUN $unique >/random"
    local first
    first=$(build cached)
    same "$(build cached)" "$first"
    [ "$(build cached --no-cache)" != "$first" ] || fail "--no-cache gave the same image"
}

test_building_again_moves_the_name_and_leaves_sandboxes_alone() {
    dockerfile 'COPY version /'
    echo 1 >version
    build moving >/dev/null
    hutch start --id box --image moving >/dev/null
    hutch checkpoint box old >/dev/null
    echo 2 >version
    build moving >/dev/null
    hutch prune >/dev/null
    same "$(in_image moving 'cat /version')" 2
    hutch stop box >/dev/null
    same "$(inside cat /version)" 1
    hutch destroy box >/dev/null
    same "$(hutch run --from old -- cat /version)" 1
    hutch checkpoints rm old >/dev/null
}

test_similar_names_are_different_images() {
    dockerfile 'ARG NAME' 'ENV BUILT_AS=$NAME'
    local name names=(org/similar similar similar:v1)
    for name in "${names[@]}"; do build "$name" --build-arg "NAME=$name" >/dev/null; done
    for name in "${names[@]}"; do same "$(in_image "$name" 'echo $BUILT_AS')" "$name"; done
}

test_the_cache_notices_an_arguments_new_value() {
    local value
    for value in 1 2; do
        printf '%s\n' "ARG GLOBAL=$value" "FROM $busybox" 'ARG GLOBAL' 'ENV VALUE=$GLOBAL' >Dockerfile
        build values >/dev/null
        same "$(in_image values 'echo $VALUE')" $value
        dockerfile "ARG OWN=$value" 'ENV VALUE=$OWN'
        build values >/dev/null
        same "$(in_image values 'echo $VALUE')" $value
    done
}

test_file_and_target_choose_what_is_built() {
    mkdir context
    echo inside >context/file
    printf '%s\n' "FROM $busybox AS early" 'COPY file /' "FROM $busybox" 'RUN false' >other
    hutch build --quiet "${unfenced[@]}" --tag early --file other --target early context >/dev/null
    same "$(in_image early 'cat /file')" inside
    refused "no stage named 'late'" hutch build --quiet --tag early --file other --target late context
}

test_crlf_and_a_bom_change_nothing() {
    printf '\xef\xbb\xbf# A comment\r\n%s\r\n%s\r\n%s\r\n%s\r\n%s\r\n' 'ARG TAG=busybox' "FROM ${HUTCH_TEST_IMAGES}\$TAG" \
        'ENV WORD=one' "RUN echo \$WORD \\" '  two >/words' >Dockerfile
    build windows >/dev/null
    same "$(in_image windows 'cat /words')" 'one two'
}

test_mistakes_are_named() {
    refused "there is no Dockerfile at '$PWD/Dockerfile'" build task
    dockerfile
    refused "there is no directory '$PWD/absent'" hutch build --tag task absent
    refused "is not a directory" hutch build --tag task Dockerfile
    local name
    for name in Task 'a b' a: a//b a:b:c "a@sha256:$(printf '%064d' 0)"; do
        refused "not a valid name" build "$name"
    done
    for name in host scratch oci:layout; do refused "another meaning" build "$name"; done
    echo "FROM ${HUTCH_TEST_IMAGES}absent" >Dockerfile
    refused "cannot get image '${HUTCH_TEST_IMAGES}absent'" build task
    printf '%s\n' 'ARG BASE' 'FROM $BASE' >Dockerfile
    refused "line 2 of '$PWD/Dockerfile' names no image" build task
    echo '# nothing' >Dockerfile
    refused "no FROM" build task
    echo "FROM $busybox" | iconv -t UTF-16 >Dockerfile
    refused "save it as UTF-8" build task
}

test_restrictions_that_a_builder_lacks_are_refused() {
    dockerfile
    local config
    for config in '{"allowHosts": ["packages.test"]}' '{"memory": "1G"}'; do
        has "$(jq -cn --argjson config "$config" '{jsonrpc: "2.0", id: 1, method: "image.build",
            params: {image: "task", directory: ".", $config}}' | hutch serve)" \
            "cannot honour option '$(jq -r 'keys[0]' <<<"$config")'"
    done
}

test_the_network_none_is_honoured_or_refused() {
    dockerfile 'RUN ip -o address >/addresses; readlink /proc/self/ns/net >/namespace'
    if [ "$HUTCH_ENGINE" = apple ]; then
        refused "option 'network'" hutch build --tag offline --network none .
        return
    fi
    hutch build --quiet --tag offline --network none . >/dev/null
    same "$(in_image offline 'cut -d" " -f2 /addresses | uniq')" lo
    build online --no-cache >/dev/null
    lacks "$(in_image online 'cat /namespace')" "$(readlink /proc/self/ns/net)"
    has "$(in_image online 'cat /addresses')" eth0
}

test_a_builder_without_a_fence_needs_the_operators_word() {
    only_on apple docker podman
    dockerfile 'RUN true'
    refused 'give `--allow-private all`' hutch build --tag unasked .
    has "$err" "cannot keep a step from this machine, your LAN"
    refused "cannot open only some private addresses" hutch build --tag unasked --allow-private lan .
    lacks "$(references)" unasked
}

test_a_step_gets_none_of_the_callers_variables() {
    dockerfile 'ARG PATH' 'RUN /bin/env >/variables'
    ftp_proxy=http://proxy.test OWN=private build variables --build-arg PATH=/bin:/given >/dev/null
    lacks "$(in_image variables 'cat /variables')" proxy.test
    lacks "$(in_image variables 'cat /variables')" private
}

# Starts a build in the background, and waits until its step runs. It sets $builder and $step.
start_endless_build() {
    step="sleep 9$RANDOM$RANDOM"
    dockerfile 'ARG TOKEN' "RUN setsid $step & $step"
    TOKEN=hidden-$$ hutch build --quiet "${unfenced[@]}" --tag endless --build-arg TOKEN . 2>build.log &
    builder=$!
    eventually pgrep -fx "$step"
}

has_no_step() { ! pgrep -fx "$step"; }

test_a_cancel_ends_the_step() {
    start_endless_build
    if [ "$HUTCH_ENGINE" != apple ]; then lacks "$(ps -ww -e -o args)" "hidden-$$"; fi
    kill -TERM $builder
    wait $builder || true
    eventually has_no_step
    lacks "$(references)" endless
}

test_builds_run_at_once() {
    dockerfile 'ARG NUMBER' 'RUN echo shared >/shared' 'RUN echo $NUMBER >/number'
    local number builds=()
    for number in 1 2 3 4; do
        build "parallel:$number" --build-arg NUMBER=$number >/dev/null &
        builds+=($!)
    done
    for number in 1 2 3 4; do
        wait "${builds[number - 1]}"
        same "$(in_image "parallel:$number" 'cat /number')" $number
    done
}

test_heredocs_work_or_are_named() {
    only_on embedded docker podman
    dockerfile 'RUN cat >/script <<"END"' 'from os import path' END
    run build heredoc
    if [ "$status" = 0 ]; then
        same "$(in_image heredoc 'cat /script')" 'from os import path'
    else
        has "$err" "line 2 of the Dockerfile has a heredoc"
    fi
}

test_a_name_that_a_pulled_image_hides_is_reported() {
    only_on podman
    hutch pull "$busybox" >/dev/null
    printf '[aliases]\nhidden = "127.0.0.1:1/hidden"\n' | cat "$CONTAINERS_REGISTRIES_CONF" - >registries.conf
    podman tag "$busybox" 127.0.0.1:1/hidden
    dockerfile 'ENV BUILT=yes'
    CONTAINERS_REGISTRIES_CONF=$PWD/registries.conf refused "use the new one as 'localhost/hidden'" build hidden
    same "$(in_image localhost/hidden 'echo $BUILT')" yes
}

# ---- The embedded engine ----

test_a_step_is_not_the_hosts_root_and_is_the_first_to_go_without_memory() {
    only_on embedded
    start_endless_build
    local pid
    for pid in $(pgrep -fx "$step"); do
        lacks " $(awk '/^(Uid|Gid|Groups):/' "/proc/$pid/status" | xargs) " " 0 "
        same "$(cat "/proc/$pid/oom_score_adj")" 1000
    done
    kill -TERM $builder
    wait $builder || true
}

test_private_files_of_any_owner_can_be_copied() {
    only_on embedded
    mkdir -m 700 context
    echo root >context/first
    echo other >context/second
    chmod 600 context/*
    chown 1234:1234 context context/second
    dockerfile 'COPY . /copied'
    hutch build --quiet --tag private --file Dockerfile context >/dev/null
    same "$(in_image private 'cd /copied; cat first second; stat -c %u second')" $'root\nother\n0'
}

test_what_only_the_hosts_root_can_reach_is_named() {
    only_on embedded
    dockerfile 'RUN true'
    mkdir -m 700 private
    cp "$(command -v runc)" private/
    refused "only root can run '$PWD/private/runc'" build task --runtime "$PWD/private/runc"
    # A ramfs has no idmapped mounts.
    local on_ramfs=(unshare --mount sh -ec 'mount -t ramfs -o mode=$0 context private; echo data >private/file
        hutch build --quiet --tag unmapped --file Dockerfile private')
    dockerfile 'COPY file /'
    refused "has no idmapped mounts" "${on_ramfs[@]}" 700
    "${on_ramfs[@]}" 755 >/dev/null
    same "$(in_image unmapped 'cat /file')" data
}

test_a_kill_leaves_no_process_and_no_mount() {
    only_on embedded
    start_endless_build
    local helpers
    helpers=$(pgrep -P "$(pgrep -P $builder)" | paste -sd,)
    kill -KILL $builder
    wait $builder 2>/dev/null || true
    eventually has_no_step
    eventually sh -c "! ps -o stat= -p $helpers | grep -v Z"
    lacks "$(cat /proc/self/mountinfo)" "$HUTCH_TEST_DIR"
    has "$(cat "$storage/graph/overlay-containers/containers.json")" '"id"'
    dockerfile
    build after >/dev/null
    lacks "$(cat "$storage/graph/overlay-containers/containers.json")" '"id"'
    same "$(leftovers)" ""
}

test_an_unchanged_result_is_not_unpacked_again() {
    only_on embedded
    dockerfile "RUN $unique >/unchanged"
    has "$(hutch build --tag unchanged . 2>&1)" "unpacking unchanged"
    lacks "$(hutch build --tag unchanged:other . 2>&1)" unpacking
    same "$(in_image unchanged:other 'cat /unchanged')" "$(in_image unchanged 'cat /unchanged')"
}

test_prune_frees_the_cache_and_keeps_named_images() {
    only_on embedded
    dockerfile "RUN $unique >/random; chown 1000:50 /random; chmod 4750 /random" \
        'SHELL ["/bin/env", "CHOSEN=inherited", "/bin/sh", "-c"]'
    local old
    old=$(build kept)
    build kept --no-cache >/dev/null
    has "$(hutch prune)" "$old"
    [ ! -e "$storage" ] || fail "the builder's storage is still there"
    printf '%s\n' 'FROM kept' 'RUN echo $CHOSEN $FROM_IMAGE >/chosen' >Dockerfile
    build later >/dev/null
    same "$(in_image later 'cat /chosen; stat -c "%u:%g %a" /random')" $'inherited yes\n1000:50 4750'
}

test_prune_leaves_a_running_build_alone() {
    only_on embedded
    start_endless_build
    hutch prune >/dev/null
    [ -e "$storage/graph" ] || fail "the builder's storage has gone"
    kill -TERM $builder
    wait $builder || true
    has_no_step || fail "the step has outlived the build"
}

test_removing_an_image_frees_its_steps() {
    only_on embedded
    dockerfile 'RUN head -c 8000000 /dev/urandom >/large' 'RUN touch /small'
    build large >/dev/null
    local before
    before=$(storage_kib)
    hutch images rm large >/dev/null
    [ $((before - $(storage_kib))) -gt 7000 ] || fail "the storage went from $before to $(storage_kib) KiB"
}

test_a_built_name_is_never_looked_up_in_a_registry() {
    only_on embedded
    dockerfile
    build 127.0.0.1:1/own >/dev/null
    refused "it was built here" hutch pull 127.0.0.1:1/own
    printf '%s\n' 'FROM --platform=linux/s390x 127.0.0.1:1/own' >Dockerfile
    refused "is for the platform" build foreign
}

test_bases_with_the_same_files_keep_their_own_settings() {
    only_on embedded
    local tag
    for tag in busybox user; do
        printf '%s\n' "FROM ${HUTCH_TEST_IMAGES}$tag" 'RUN id -un >/tmp/name' >Dockerfile
        build "same-files:$tag" >/dev/null
    done
    same "$(in_image same-files:busybox 'cat /tmp/name') $(in_image same-files:user 'cat /tmp/name')" "root agent"
}

test_a_pulled_image_is_not_downloaded_again_and_keeps_its_shell() {
    only_on embedded
    dockerfile 'SHELL ["/bin/env", "CHOSEN=inherited", "/bin/sh", "-c"]'
    local digest address
    digest=$(build source)
    address=$(start_registry registry)
    trap 'end_process registry/pid' EXIT
    # Only a builder writes Docker's format with SHELL, so the image comes from its storage.
    mkdir graph
    unshare --mount sh -ec 'mount --bind "$0/graph" graph
        skopeo copy --quiet --dest-tls-verify=false "containers-storage:[overlay@$PWD/graph+$PWD/run]$1" "$2"' \
        "$storage" "localhost/hutch:${digest#*:}" "docker://$address/base:1"
    hutch images rm source >/dev/null
    hutch pull "$address/base:1" >/dev/null
    end_process registry/pid
    printf '%s\n' "FROM $address/base:1" 'RUN echo $CHOSEN >/chosen' \
        "COPY --from=${HUTCH_TEST_IMAGES}shell-less /bin/echo /copied/" >Dockerfile
    build child >/dev/null
    same "$(in_image child 'cat /chosen; /copied/echo copied')" $'inherited\ncopied'
}

test_mounts_of_a_step() {
    only_on embedded
    echo original >file
    dockerfile 'RUN --mount=type=cache,target=/cache echo run >>/cache/runs; cp /cache/runs /' \
        'RUN --mount=type=bind,target=/context,rw cp /context/file /; echo changed >/context/file || true'
    build mounts >/dev/null
    build mounts --no-cache >/dev/null
    same "$(in_image mounts 'cat /runs /file')" $'run\nrun\noriginal'
    same "$(cat file)" original
}

test_dockers_ignore_files_count() {
    only_on embedded
    mkdir files
    touch files/{a,b,c}
    echo files/a >.containerignore
    dockerfile 'COPY files /files'
    build ignoring >/dev/null
    same "$(in_image ignoring 'echo /files/*')" "/files/a /files/b /files/c"
    printf '\xef\xbb\xbffiles/b\r\n' >.dockerignore
    build ignoring >/dev/null
    same "$(in_image ignoring 'echo /files/*')" "/files/a /files/c"
    echo files/c >Dockerfile.dockerignore
    build ignoring >/dev/null
    same "$(in_image ignoring 'echo /files/*')" "/files/a /files/b"
}

test_the_hosts_devices_and_cgroups_are_read_only() {
    only_on embedded
    dockerfile 'RUN cp /proc/self/mounts /mounts'
    build devices >/dev/null
    same "$(in_image devices 'cat /mounts' | awk '$2 ~ "^/(sys|dev/(null|zero))" { print substr($4, 1, 2) }' | uniq)" ro
}

test_a_step_reaches_public_addresses_only() {
    only_on embedded
    begin_world
    ip address add 198.20.0.1/24 dev here
    ip address add 10.9.0.1/24 dev here
    outside sh -ec 'ip address add 198.20.0.2/24 dev there; ip address add 10.9.0.2/24 dev there'
    serve_outside "${dns[@]}" --listen-address=198.20.0.2 --address=/test/198.20.0.2
    use_name_server 198.20.0.2
    echo served >page
    serve_outside busybox httpd -f -p 8000
    serve busybox httpd -f -p 8000
    eventually curl -sf http://packages.test:8000/page
    eventually curl -sf http://127.0.0.1:8000/page

    dockerfile 'ADD http://packages.test:8000/page /added' \
        'RUN for host in packages.test 10.9.0.2 198.20.0.1 10.213.54.2 127.0.0.1; do \
            if timeout 5 wget -qO /dev/null http://$host:8000/page; then echo $host; fi; done >/reached'
    build fenced >/dev/null
    same "$(in_image fenced 'cat /added /reached')" $'served\npackages.test'
    build opened --no-cache --allow-private 10.9.0.2 >/dev/null
    same "$(in_image opened 'cat /reached')" $'packages.test\n10.9.0.2'
    build shared --no-cache --network host >/dev/null
    has "$(in_image shared 'cat /reached')" 127.0.0.1
    dockerfile 'ADD http://10.9.0.2:8000/page /added'
    refused "10.9.0.2" build fenced
    # The fence is in the network's settings, so a step must be unable to change those.
    dockerfile 'RUN ip link set eth0 down'
    refused "Operation not permitted" build fenced
}

test_the_users_own_storage_and_settings_are_not_used() {
    only_on embedded
    mkdir -p home/.config/containers
    echo 'not a setting' | tee home/.config/containers/{containers,storage}.conf >/dev/null
    dockerfile "RUN $unique >/random"
    hutch pull "$busybox" >/dev/null
    HOME=$PWD/home TMPDIR=$PWD/absent BUILDAH_ISOLATION=absent build own-storage >/dev/null
    same "$(find home -type f | wc -l)" 2
}

without_buildah() { unshare --mount sh -ec 'mount --bind /dev/null "$(command -v buildah)"; exec "$@"' sh "$@"; }

test_a_missing_buildah_is_named_and_is_optional() {
    only_on embedded
    dockerfile
    refused "'buildah' is not installed" without_buildah hutch build --tag task .
    run without_buildah hutch doctor --json
    same "$(jq -c '.. | objects | select(.name == "buildah") | [.passed, .required]' <<<"$out")" '[false,false]'
}

test_a_normal_user_can_build() {
    only_on embedded
    passes_as_user tester:700000:65536 tests/e2e/images/build_test.sh test_a_sandbox_gets_what_the_dockerfile_says \
        test_prune_frees_the_cache_and_keeps_named_images test_removing_an_image_frees_its_steps \
        test_a_kill_leaves_no_process_and_no_mount test_the_network_none_is_honoured_or_refused \
        test_mounts_of_a_step
}

test_a_user_without_subordinate_ids_is_told_the_remedy() {
    only_on embedded
    refused "add your account to /etc/subuid" \
        as_user "" sh -c 'echo "FROM scratch" >Dockerfile; hutch build --tag task .'
}

run_tests "$@"

cgperf-containers(7)

# NAME

cgperf-containers - how cgperf finds containers, pods and units

# NAMES

*--container* takes, in this order of preference:

. a container's name or full ID, _namespace_/_pod_/_container_, or a systemd
  unit's full name;
. _namespace_/_pod_, for the pod's own cgroup;
. the name of a Kubernetes container alone, or a unit without ".service";
. a unit of a user's service manager;
. the first digits of an ID.

Several equally good matches are a usage error, and none is a failure. Both
messages list the candidates.

# FILES

A cgroup is a container if its name is one that Docker, Podman, containerd or
CRI-O gives, and no cgroup above it is one. cgperf reads its name and image from
these folders; it talks to no daemon. Without them, a container goes by the
first 12 digits of its ID. They take root or CAP_DAC_READ_SEARCH, and cgperf in
a container needs them mounted at the same paths.

Docker
	/var/lib/docker/containers, the _data-root_ of /etc/docker/daemon.json,
	/var/snap/docker/common/var-lib-docker; rootless, ~/.local/share/docker

Podman
	/var/lib/containers/storage, the _graphroot_ of
	/etc/containers/storage.conf, /run/containers/storage; rootless,
	~/.local/share/containers/storage

containerd
	/run/containerd, /run/k3s/containerd, /run/k0s/containerd,
	/var/snap/microk8s/common/run/containerd

CRI-O
	/run/containers/storage

# SEE ALSO

*cgperf*(1), *cgperf-doctor*(1)

# Where every node has resctrl mounted:
#   kubectl -n cgperf patch daemonset cgperf --patch-file daemonset-resctrl.yaml
spec:
  template:
    spec:
      # resctrl is told the host's thread ids.
      hostPID: true
      containers:
        - name: cgperf
          volumeMounts:
            - {name: resctrl, mountPath: /sys/fs/resctrl}
      volumes:
        - name: resctrl
          hostPath: {path: /sys/fs/resctrl, type: Directory}

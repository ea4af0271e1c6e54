# One pidprof on each node, pushing what it sees of nginx and PostgreSQL to Pyroscope.
# Build the image from Debian, with curl and the package that scripts/package makes.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: pidprof
spec:
  selector:
    matchLabels:
      app: pidprof
  template:
    metadata:
      labels:
        app: pidprof
    spec:
      # Other containers' processes are seen only from the node's PID namespace.
      hostPID: true
      automountServiceAccountToken: false
      containers:
        - name: pidprof
          image: pidprof:0.1.0
          command: [pidprof]
          args:
            - --name=^(nginx|postgres)$
            - --rate=19
            - --every=15s
            - --push=http://pyroscope:4040
            - --label=host=$(NODE_NAME)
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
            - name: PIDPROF_PUSH_TOKEN
              valueFrom:
                secretKeyRef:
                  name: pidprof
                  key: token
                  optional: true
          securityContext:
            # Added capabilities reach only root's programs.
            runAsUser: 0
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
              add: [SYS_PTRACE, DAC_READ_SEARCH, PERFMON, SYS_NICE]
            # The runtime's usual profile allows tracing only among processes that have it too.
            appArmorProfile:
              type: Unconfined
          # No limit on CPU: a throttled profiler could be kept waiting while it holds a thread.
          resources:
            requests:
              cpu: 20m
              memory: 100Mi

{{- /* A Service of its own, so that no way of exposing simmer-router can expose these ports. */ -}}
apiVersion: v1
kind: Service
metadata:
  name: simmer-router-internal
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "simmer.labels" "router" | nindent 4 }}
spec:
  type: ClusterIP
  selector:
    {{- include "simmer.labels" "router" | nindent 4 }}
  ports:
    - {name: http, port: 80, targetPort: internal}
    - {name: tls-delivery, port: 8443, targetPort: delivery}
    - {name: tls-invoke, port: 10250, targetPort: invoke}

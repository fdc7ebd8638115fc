// Mux serves an http.Handler behind a function URL, through aws-lambda-go's own adapter.
package main

import (
	"fmt"
	"io"
	"net/http"

	"github.com/aws/aws-lambda-go/lambdaurl"
)

func main() {
	http.HandleFunc("POST /items/{id}", func(w http.ResponseWriter, r *http.Request) {
		w.Header()["Set-Cookie"] = []string{"a=1", "b=2"}
		w.Header().Set("Content-Type", "application/octet-stream")
		w.Header().Set("X-Seen", fmt.Sprint(r.PathValue("id"), " ", r.URL.RawQuery, " ", r.Header.Get("Cookie")))
		w.WriteHeader(http.StatusCreated)
		_, _ = io.Copy(w, r.Body)
	})
	lambdaurl.Start(http.DefaultServeMux)
}

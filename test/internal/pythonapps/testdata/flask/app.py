import flask
from flask import Flask, redirect, url_for

app = Flask(__name__)


@app.get("/login")
def login():
    return "Who are you?"


@app.get("/account")
def account():
    return redirect(url_for("login"))


@app.get("/signin")
def signin():
    return redirect("/login")


@app.get("/library")
def library():
    return flask.__file__

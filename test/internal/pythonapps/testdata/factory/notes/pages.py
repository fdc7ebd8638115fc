from flask import Blueprint, redirect, render_template, url_for

blueprint = Blueprint("pages", __name__)


@blueprint.get("/")
def index():
    return render_template("index.html")


@blueprint.get("/<int:number>/done")
def done(number):
    return redirect(url_for("pages.index"))

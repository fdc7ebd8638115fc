import os

from flask import Flask

from . import pages


def create_app(test_config=None):
    app = Flask(__name__, instance_relative_config=True)
    app.config.from_mapping(test_config or {"SECRET_KEY": "dev"})
    os.makedirs(app.instance_path, exist_ok=True)
    app.register_blueprint(pages.blueprint)
    return app

import pandas
import sqlalchemy as sa
from sqlalchemy import orm

engine = sa.create_engine("postgresql+psycopg2://")
Base = orm.declarative_base()


class Item(Base):
    __tablename__ = "items"
    __table_args__ = (sa.CheckConstraint("price > 0", name="positive"), {"comment": "for sale"})
    id = sa.Column(sa.Integer, primary_key=True)
    name = sa.Column(sa.String(20), nullable=False, unique=True, comment="as printed")
    price = sa.Column(sa.Numeric(6, 2), index=True, server_default="1")


Base.metadata.create_all(engine)
Base.metadata.create_all(engine)  # finds that all is there
with orm.Session(engine) as session:
    session.add_all([Item(name="tea"), Item(name="cake", price=3)])
    session.commit()
    rows = [(item.id, item.name, item.price) for item in session.query(Item).order_by(Item.id)]
    assert rows == [(1, "tea", 1), (2, "cake", 3)], rows

inspector = sa.inspect(engine)
assert sorted(inspector.get_table_names()) == ["items", "orders"]
assert "GROUP BY region" in inspector.get_view_definition("totals")
columns = [(c["name"], str(c["type"]), c["nullable"], c["autoincrement"], c["comment"]) for c in inspector.get_columns("items")]
assert columns == [("id", "INTEGER", False, True, None), ("name", "VARCHAR(20)", False, False, "as printed"),
                   ("price", "NUMERIC(6, 2)", True, False, None)], columns
assert inspector.get_pk_constraint("items")["constrained_columns"] == ["id"]
assert [u["column_names"] for u in inspector.get_unique_constraints("items")] == [["name"]]
assert [i["column_names"] for i in inspector.get_indexes("items") if not i["unique"]] == [["price"]]
assert [(c["name"], c["sqltext"]) for c in inspector.get_check_constraints("items")] == [("positive", "price > 0")]
assert inspector.get_table_comment("items") == {"text": "for sale"}
assert inspector.get_foreign_keys("items") == []
Base.metadata.drop_all(engine)

frame = pandas.DataFrame({"n": [1, 2], "x": [0.5, None], "at": pandas.to_datetime(["2024-02-29", "1969-12-31"])})
for _ in range(2):
    frame.to_sql("frame", engine, if_exists="replace")
back = pandas.read_sql_table("frame", engine, index_col="index").sort_index()
assert back.equals(frame), back

pandas.DataFrame({"id": [9], "region": ["done"], "amount": [1]}).to_sql("orders", engine, if_exists="append", index=False)

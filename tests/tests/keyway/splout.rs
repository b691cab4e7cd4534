//! Splout SQL's JSON spec and HTTP paths.

use keyway_tests::{Node, lines};
use serde_json::{Value, json};

/// `admin:test-password`.
const ADMIN: &str = "Basic YWRtaW46dGVzdC1wYXNzd29yZA==";

fn spec(public: bool) -> Value {
    json!({
        "name": "shop", "nPartitions": 4, "public": public, "initStatements": null,
        "partitionedTables": [{
            "name": "sale", "schema": "land:string, day:int, total:double, n:long, note:string?",
            "partitionFields": "land,day", "indexes": ["n", "land, n"], "insertionOrderBy": "total:desc",
            "tableInputs": [
                { "paths": ["tabs.txt"], "inputType": "TEXT" },
                { "paths": ["more"], "inputSpecs": { "separatorChar": ",", "quotesChar": "'", "escapeChar": "\\", "skipHeader": true, "nullString": "-", "strictQuotes": false } },
            ],
        }],
        "replicateAllTables": [{
            "name": "land", "schema": "code:string,open:boolean,rate:float",
            "tableInputs": [{ "paths": ["fixed.txt"], "inputSpecs": { "fixedWidthFields": [0, 2, 4, 8, 9, 11] } }],
        }],
    })
}

/// Paths start at the working folder, not at the spec's.
fn deploy(node: &Node, spec: &Value) -> Result<(), String> {
    let data = node.file("tabs.txt", "AFG\t1\t1.5\t9007199254740993\t\nAFG\t1\t2.5\t2\t\\N\nAFG\t2\t\\N\t3\t\"x\n");
    node.file("more/part-0", "anything\nNOR,1,4,-,'it\\'s, so'\n");
    node.file("fixed.txt", "007|true 0.5\nNOR|false1  \n");
    let file = node.file("specs/shop.json", spec.to_string());
    let mut command = node.command();
    let output = command
        .current_dir(data.parent().unwrap())
        .arg("deploy")
        .arg(file)
        .args(["--url", &node.url("")])
        .output()
        .unwrap();
    if output.status.success() { Ok(()) } else { Err(String::from_utf8(output.stderr).unwrap()) }
}

fn call(node: &Node, path: &str, body: Option<Value>, login: Option<&str>) -> (u16, Value) {
    let agent = ureq::Agent::config_builder().http_status_as_error(false).proxy(None).build().new_agent();
    let mut request = ureq::http::Request::builder().uri(format!("http://{}/api/{path}", node.address));
    request = request.method(if body.is_some() { "POST" } else { "GET" }).header("content-type", "application/json");
    request = login.into_iter().fold(request, |request, login| request.header("authorization", login));
    let mut reply = agent.run(request.body(body.map(|body| body.to_string()).unwrap_or_default()).unwrap()).unwrap();
    (reply.status().as_u16(), reply.body_mut().read_json().unwrap())
}

fn get(node: &Node, path: &str) -> Value {
    let (status, reply) = call(node, &path.replace(' ', "%20").replace('"', "%22"), None, None);
    assert_eq!(status, 200, "{reply}");
    reply
}

#[test]
fn a_spec_is_deployed_as_splout_would_read_its_files() {
    let node = Node::start();
    deploy(&node, &spec(false)).unwrap();
    let client = node.connect("shop");
    assert_eq!(lines(&client, "key=(AFG, 1); SELECT * FROM sale"), ["AFG|1|2.5|2|NULL", "AFG|1|1.5|9007199254740993|"]);
    assert_eq!(
        lines(&client, "SELECT total, n, note FROM sale WHERE day = 2 OR land = 'NOR' ORDER BY land"),
        ["NULL|3|\"x", "4|NULL|it's, so"]
    );
    assert_eq!(lines(&client, "SELECT * FROM land ORDER BY code"), ["007|true|0.5", "NOR|false|1"]);

    for (pointer, value, words) in [
        ("/initStatements", json!(["PRAGMA x"]), "initStatements: Keyway has no counterpart"),
        ("/partitionedTables/0/schema", json!("a:date"), "\"a:date\" is not name:type"),
        ("/partitionedTables/0/partitionFields", json!("lamd"), "did you mean \"land\""),
        ("/replicateAllTables/0/tableInputs/0/inputSpecs/fixedWidthFields", json!([0, 2, 2, 8, 9, 11]), "overlaps"),
        ("/nPartitions", json!("four"), "shop.json: invalid type"),
    ] {
        let mut wrong = spec(false);
        *wrong.pointer_mut(pointer).unwrap() = value;
        let said = deploy(&node, &wrong).unwrap_err();
        assert!(said.contains(words), "{said}");
    }
}

#[test]
fn queries_are_answered_in_splouts_form() {
    let node = Node::start();
    deploy(&node, &spec(true)).unwrap();
    let reply = get(&node, "query/shop?key=AFG&key=1&callback=f&sql=SELECT n, total FROM sale WHERE land = \"AFG\";");
    assert_eq!(reply["result"], json!([{ "n": 2, "total": 2.5 }, { "n": 9_007_199_254_740_993i64, "total": 1.5 }]));
    assert_eq!(Vec::from_iter(reply.as_object().unwrap().keys()).len(), 4);
    assert!(reply["error"].is_null() && reply["millis"].is_u64());
    let shard = reply["shard"].as_u64().unwrap();
    let count = "SELECT count(*) AS n FROM sale WHERE day = 1 AND land = 'AFG'";
    assert_eq!(get(&node, &format!("query/shop?partition={shard}&sql={count}"))["result"], json!([{ "n": 2 }]));
    assert_eq!(
        get(&node, &format!("query/shop?partition={}&sql={count}", (shard + 1) % 4))["result"],
        json!([{ "n": 0 }])
    );
    assert!(get(&node, "query/shop?partition=random&sql=SELECT * FROM sale")["shard"].as_u64().unwrap() < 4);
    assert_eq!(get(&node, "query/shop?sql=SELECT sum(day) AS n FROM sale")["result"], json!([{ "n": 5 }]));
    let posted = call(
        &node,
        "query/shop",
        Some(json!({ "sql": "SELECT note FROM sale", "key": ["NOR", 1], "partition": null })),
        None,
    );
    assert_eq!(posted.1["result"], json!([{ "note": "it's, so" }]));

    assert_eq!(
        get(&node, "query/shop?sql=SELECT 1 FROM generate_series(1, 50000)")["result"].as_array().unwrap().len(),
        50_000
    );
    for (sql, words) in
        [("SELECT 1 FROM generate_series(1, 50001)", "more than 50000 rows"), ("SELECT x FROM sale", "\"x\"")]
    {
        let reply = get(&node, &format!("query/shop?sql={sql}"));
        assert!(reply["result"].is_null() && reply["error"].as_str().unwrap().contains(words), "{reply}");
    }
}

#[test]
fn the_query_path_changes_nothing_even_for_an_administrator() {
    let node = Node::start();
    deploy(&node, &spec(true)).unwrap();
    let database = node.file("a.db", "");
    let passed = format!("SELECT * FROM dblink('sqlite:{}', 'CREATE TABLE t (n)')", database.display());
    keyway_tests::lines(&node.connect(""), "CALL setconfigproperty('ALLOW_PROPAGATED_WRITES', 'TRUE')");
    let defining = "SELECT count FROM GaianQuery('CREATE TABLE made (n INT)') q";
    let others = ["BEGIN", "CREATE TABLE made (n INT)", "DELETE FROM sale", "CALL setloglevel('ALL')", defining];
    let inner = [format!("SELECT ({defining})"), format!("SELECT 1 WHERE EXISTS ({defining})")];
    for sql in
        [passed.clone(), format!("EXPLAIN ANALYZE {passed}")].into_iter().chain(others.map(String::from)).chain(inner)
    {
        let reply = call(&node, "query/shop", Some(json!({ "sql": sql })), Some(ADMIN)).1;
        assert!(reply["error"].as_str().unwrap().contains("only queries"), "{reply}");
    }
    assert_eq!(std::fs::metadata(database).unwrap().len(), 0);
}

#[test]
fn tablespaces_are_described_and_rolled_back() {
    let node = Node::start();
    deploy(&node, &spec(false)).unwrap();
    for path in ["tablespaces", "dnodelist", "overview", "tablespace/shop", "tablespace/shop/versions"] {
        assert_eq!((call(&node, path, None, None).0, call(&node, path, None, Some(ADMIN)).0), (401, 200), "{path}");
    }
    assert!(get(&node, "query/shop?sql=SELECT 1")["error"].as_str().unwrap().contains("no public tablespace"));

    deploy(&node, &spec(true)).unwrap();
    assert_eq!((get(&node, "tablespaces"), get(&node, "dnodelist")), (json!(["shop"]), json!([node.address])));
    let (shop, overview) = (get(&node, "tablespace/shop"), get(&node, "overview"));
    assert_eq!(shop["partitionMap"]["partitionEntries"][3], json!({ "min": null, "max": null, "shard": 3 }));
    assert_eq!(
        shop["replicationMap"]["replicationEntries"][0],
        json!({ "shard": 0, "nodes": [node.address], "expectedReplicationFactor": 1 })
    );
    assert!(shop["version"] == 2 && shop["creationDate"].as_u64().unwrap() > 1 << 40);
    assert!(
        overview["clusterSize"] == 1
            && overview["tablespaceMap"]["shop"] == shop
            && overview["dNodes"][&node.address]["systemStatus"] == "UP"
    );
    assert_eq!(get(&node, "tablespace/shop/versions")["1"]["version"], 1);

    let back = |list: Value, login| call(&node, "rollback", Some(list), login);
    let first = json!({ "tablespace": "shop", "version": 1 });
    assert_eq!(back(json!([first]), None).0, 401);
    assert_eq!(back(json!([first, { "tablespace": "other", "version": 1 }]), Some(ADMIN)).1["status"], "ERROR");
    assert_eq!(get(&node, "tablespace/shop")["version"], 2);
    assert_eq!(back(json!([first]), Some(ADMIN)).1["status"], "OK");
    assert_eq!(call(&node, "tablespace/shop", None, Some(ADMIN)).1["version"], 1);
}

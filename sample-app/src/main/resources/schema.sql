create table contract (organisation varchar(64), rule varchar(64), limits varchar(400), primary key (organisation, rule));

-- The second row is mistyped on purpose. Its organisation gets the limits of its plan.
insert into contract values ('globex', 'monthly-tokens', '5000/month'), ('initech', 'monthly-tokens', '5000/mnth');
